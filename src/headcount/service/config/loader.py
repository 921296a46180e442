"""Parses a site file, and describes its errors in the file's own terms."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import typer
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headcount.errors import UsageError
from headcount.media.video.camera_url import redact_credentials
from headcount.service.config.field_types import ConfigContext, ConfigSection
from headcount.service.config.rooms import CameraConfig, RoomConfig
from headcount.service.config.schema import (
    BacnetConfig,
    MqttConfig,
    SiteConfig,
    WebConfig,
    WebhookConfig,
)
from headcount.service.config.secrets import SecretStore

_SECTIONS_BY_TABLE: dict[str, type[ConfigSection]] = {
    "": SiteConfig,
    "rooms": RoomConfig,
    "cameras": CameraConfig,
    "web": WebConfig,
    "mqtt": MqttConfig,
    "bacnet": BacnetConfig,
    "webhook": WebhookConfig,
}


@dataclass(frozen=True, repr=False)
class SiteFile:
    """A site file's text, its keys as written, and the configuration that they resolve to."""

    text: str
    settings: dict[str, Any]
    site: SiteConfig
    secret_store: SecretStore


def load_site_config(path: Path) -> SiteConfig:
    return parse_site_file(path, read_site_text(path)).site


def read_site_text(path: Path) -> str:
    """Return the exact text, with its line endings and byte order mark."""
    try:
        return path.read_bytes().decode()
    except OSError as error:
        raise UsageError(f"{redact_credentials(str(path))}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def parse_site_file(path: Path, text: str, secret_store: SecretStore | None = None) -> SiteFile:
    """Parse `text` as the content of `path`. By default, secrets come from SITE.secrets.json."""
    secret_store = secret_store or SecretStore(path.with_name(f"{path.stem}.secrets.json"))
    try:
        settings = tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not TOML: {error}") from None
    site = parse_site_config(settings, ConfigContext(path.parent, secret_store), str(path))
    if "rooms" not in settings:
        raise UsageError(f"{path}: the file has no [[rooms]]; expected at least one, or rooms = []")
    return SiteFile(text, settings, site, secret_store)


def get_default_site_path(data_directory: Path | None) -> Path:
    """The path does not depend on the working directory, so the next start finds the rooms."""
    return (data_directory or Path(typer.get_app_dir("headcount", roaming=False))) / "site.toml"


def parse_site_config(
    settings: Mapping[str, Any], context: ConfigContext, source_name: str
) -> SiteConfig:
    """Validate `settings`, from TOML or `SiteConfig.model_dump`. Errors name `source_name`."""
    try:
        return SiteConfig.model_validate(settings, context=context)
    except ValidationError as error:
        messages = "; ".join(map(_format_error, error.errors()))
        raise UsageError(f"{source_name}: {messages}") from None


def _format_error(error: ErrorDetails) -> str:
    location, message = error["loc"], error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        *table_path, key = location
        table = next((part for part in reversed(table_path) if isinstance(part, str)), "")
        if table in _SECTIONS_BY_TABLE:
            location, message = location[:-1], _describe_unknown_key(str(key), table)
    elif error["type"] == "model_type":
        message = 'expected a table of settings, such as { source = "..." }'
    elif error["type"] == "list_type" and location == ("rooms",):
        message = "expected an array of tables; write [[rooms]], with two brackets"
    one_based_location = re.sub(
        r"\b(room|camera)s\.(\d+)",
        lambda match: f"{match[1]} {int(match[2]) + 1}",
        ".".join(map(str, location)),
    )
    return f"{one_based_location}: {message}" if location else message


def _describe_unknown_key(key: str, table: str) -> str:
    if key in _list_keys(SiteConfig):
        return f"`{key}` belongs at the top of the file, before any [table]"
    valid_keys = _list_keys(_SECTIONS_BY_TABLE[table])
    matches = get_close_matches(key.lower(), valid_keys, n=1)
    hint = f"did you mean `{matches[0]}`?" if matches else f"expected {', '.join(valid_keys)}"
    return f"`{key}` is not a setting here ({hint})"


def _list_keys(section: type[ConfigSection]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]
