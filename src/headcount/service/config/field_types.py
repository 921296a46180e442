"""The validated field types and the base class of the site file's tables."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, ValidationInfo

from headcount.media.video.camera_url import redact_credentials
from headcount.service.config.secrets import SecretStore

MAX_PORT = 65535

_HOST_NAME_PATTERN = r"([\w-]{1,63}\.)*[\w-]{1,63}\.?"
_IPV6_ADDRESS_PATTERN = r"[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}"
_API_SUFFIX_PATTERN = (
    r"/((history|zones)(\.csv)?|lines\.csv|usage|totals|occupancy|spot-checks(/\d+)?|view)\s*$"
)


@dataclass(frozen=True)
class ConfigContext:
    """What relative paths and `${NAME}` references are resolved against."""

    base_directory: Path = Path()
    secret_store: SecretStore = field(default_factory=SecretStore)


class ConfigSection(BaseModel):
    """One TOML table. A field's alias is its key in the file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )


def get_context(info: ValidationInfo) -> ConfigContext:
    return info.context or ConfigContext()


def resolve_existing_path(path: Path, info: ValidationInfo) -> Path:
    path = get_context(info).base_directory / path
    if not path.exists():
        raise ValueError(f"{redact_credentials(str(path))} does not exist")
    return path.absolute()


def check_unique(description: str, values: Iterable[Hashable]) -> None:
    for value, occurrence_count in Counter(values).items():
        if occurrence_count > 1 and value is not None:
            raise ValueError(f"there are two {description} {value!r}; each must be unique")


@contextmanager
def translate_file_errors(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"{key} cannot be used: {error}") from None


def _expand_references(text: str, info: ValidationInfo) -> str:
    return get_context(info).secret_store.expand_references(text)


def _create_secret(text: str, info: ValidationInfo) -> str:
    return get_context(info).secret_store.create_secret(text)


def _resolve_model(name: str, info: ValidationInfo) -> str:
    # Imported here, because `headcount report` needs no model and would wait for Numba.
    from headcount.inference.loading import BUNDLED_MODELS

    return name if name in BUNDLED_MODELS else str(resolve_existing_path(Path(name), info))


def _validate_name(name: str) -> str:
    if not name.strip(". ") or re.search("[\0-\x1f\x7f]", name):
        raise ValueError(f"expected a letter or digit and no control characters, got {name!r}")
    if suffix := re.search(_API_SUFFIX_PATTERN, name):
        raise ValueError(f"a name must not end in the API path {suffix[0]!r}, got {name!r}")
    return name.strip()


def _validate_udp_address(address: str) -> str:
    host, separator, port = address.partition(":")
    is_port_valid = not separator or (port.isdecimal() and 0 < int(port) <= MAX_PORT)
    if IPv4Interface(host).ip.is_unspecified or not is_port_valid:
        raise ValueError(
            f"expected a unicast address such as 192.168.1.10/24:47808, got {address!r}"
        )
    return address


def _validate_host(host: str) -> str:
    if not re.fullmatch(f"{_HOST_NAME_PATTERN}|{_IPV6_ADDRESS_PATTERN}", host):
        raise ValueError(
            "expected a host name or IP address without scheme or port, such as 10.0.0.2, "
            f"got {redact_credentials(host)!r}"
        )
    return host


SERIALIZE_AS_REFERENCE = PlainSerializer(lambda secret: secret.reference, return_type=str)

ExpandedText = Annotated[str, AfterValidator(_expand_references)]
SecretText = Annotated[str, AfterValidator(_create_secret), SERIALIZE_AS_REFERENCE]
DisplayName = Annotated[str, Field(max_length=100), AfterValidator(_validate_name)]
ExistingPath = Annotated[Path, AfterValidator(resolve_existing_path)]
ModelName = Annotated[str, AfterValidator(_resolve_model)]
# Strict, because lax mode would read `history_days = true` as one day.
PositiveNumber = Annotated[float, Field(gt=0, strict=True)]
HostName = Annotated[ExpandedText, AfterValidator(_validate_host)]
MqttTopic = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]+(/[a-zA-Z0-9_-]+)*$")]
UdpAddress = Annotated[str, AfterValidator(_validate_udp_address)]
