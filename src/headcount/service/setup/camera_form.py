"""A camera as the page sees and submits it. A URL's path and credentials are write-only."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, Field

from headcount.errors import UsageError
from headcount.media.video.camera_url import CameraURL, parse_camera_url, redact_credentials
from headcount.media.video.sources import parse_webcam_device
from headcount.service.config.rooms import CameraConfig
from headcount.service.config.secrets import SecretStore
from headcount.service.setup.onvif import OnvifClient, StreamProfile, select_default_profile

_DEVICE_SERVICE_PATH = "/onvif/device_service"
_IP_ADDRESS_PATTERN = re.compile(r"\d{1,3}(\.\d{1,3}){3}(:\d{1,5})?/?")

FormText = Annotated[str, Field(max_length=4096)]


class CameraForm(BaseModel):
    """`id` names a saved camera. Without `address`, that camera keeps its address and password."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    id: str | None = None
    name: FormText = ""
    address: FormText | None = Field(default=None, repr=False)
    username: FormText = ""
    password: FormText = Field(default="", repr=False)
    verify_tls: bool = True
    is_onvif: bool = False  # `address` is an ONVIF device service
    profile: FormText | None = None  # the token of an ONVIF stream


@dataclass(frozen=True)
class CameraDescription:
    id: str
    name: str
    location: str  # a URL's scheme, host and port, or a path or webcam
    is_url: bool
    has_credentials: bool
    verify_tls: bool


@dataclass(frozen=True, repr=False)
class CameraSource:
    """A submitted address, with any credentials separated from it."""

    source: str
    username: str = ""
    password: str = ""
    profiles: list[StreamProfile] = field(default_factory=list)
    profile: str | None = None


def describe_camera(camera_id: str, camera: CameraConfig, written_source: Any) -> CameraDescription:
    """`written_source` is the site file's value, before its references are expanded."""
    url = parse_camera_url(camera.source)
    return CameraDescription(
        id=camera_id,
        name=camera.name or "",
        location=url.name if url else redact_credentials(str(written_source)),
        is_url=url is not None,
        has_credentials=bool(
            camera.username or camera.password or (url and _split_url(url).username)
        ),
        verify_tls=camera.verify_tls,
    )


def resolve_source(form: CameraForm, base_directory: Path) -> CameraSource | None:
    """Return the form's new source, if it has one. An ONVIF camera is asked for its stream."""
    if form.address is None:
        return None
    address = form.address.strip().strip("\"'")  # Windows quotes a copied path
    if re.search("[\0-\x1f]", address):
        raise UsageError("address must be one line, without control characters")
    if _IP_ADDRESS_PATTERN.fullmatch(address):
        address = f"http://{address.rstrip('/')}{_DEVICE_SERVICE_PATH}"
    url = parse_camera_url(address)
    if url is None:
        return CameraSource(_validate_local_source(address, base_directory))
    pasted_url = _split_url(url)
    username, password = form.username or pasted_url.username, form.password or pasted_url.password
    if url.is_rtsp or not (form.is_onvif or pasted_url.source.endswith(_DEVICE_SERVICE_PATH)):
        return CameraSource(pasted_url.source, username, password)
    client = OnvifClient(pasted_url.source, username, password, form.verify_tls)
    profiles = client.list_profiles()
    profile = form.profile or select_default_profile(profiles).token
    return CameraSource(client.get_stream_url(profile), username, password, profiles, profile)


def compute_camera_changes(
    form: CameraForm,
    new_source: CameraSource | None,
    saved_camera: CameraConfig | None,
    secret_store: SecretStore,
) -> dict[str, Any]:
    """Return the site file keys to set, with None for those to delete.

    Submitted text reaches the file only through `secret_store`, so a `${NAME}` in it cannot
    send a stored secret to another address.
    """
    changes: dict[str, Any] = {"name": form.name.strip() or None}
    if new_source is not None:
        changes |= _format_source(new_source, secret_store)
    elif saved_camera is None:
        raise UsageError("address is required, because the camera is new or was removed")
    elif form.username or form.password:
        changes |= _format_credentials(form, saved_camera, secret_store)
    if form.verify_tls != (saved_camera.verify_tls if saved_camera else True):
        changes |= {"verify_tls": None if form.verify_tls else False, "ca_file": None}
    return changes


def _format_source(camera: CameraSource, secret_store: SecretStore) -> dict[str, Any]:
    """Always includes `username` and `password`, so the previous address's are never reused."""

    def store_text(text: str) -> str:
        return text and secret_store.add_value(text)

    changes: dict[str, Any] = {
        "source": camera.source,
        "username": store_text(camera.username) or None,
        "password": store_text(camera.password) or None,
    }
    if url := parse_camera_url(camera.source):  # many cameras take a password in the path
        path = url.url.removeprefix(url.name).removeprefix("/")
        changes["source"] = f"{url.name}/{store_text(path)}"
    if url or parse_webcam_device(camera.source) is not None:
        changes["fps"] = None
    return changes


def _format_credentials(
    form: CameraForm, saved_camera: CameraConfig, secret_store: SecretStore
) -> dict[str, Any]:
    url = parse_camera_url(saved_camera.source)
    if url and (saved_url := _split_url(url)).source != url.url:  # move them out of the URL
        username, password = (
            form.username or saved_url.username,
            form.password or saved_url.password,
        )
        return _format_source(CameraSource(saved_url.source, username, password), secret_store)
    credentials = {"username": form.username, "password": form.password}
    return {key: secret_store.add_value(text) for key, text in credentials.items() if text}


def _split_url(url: CameraURL) -> CameraSource:
    match = re.match(r"(\w+://)([^/?#]*)@(.*)", url.url, re.DOTALL)
    if match is None:
        return CameraSource(url.url)
    username, _, password = match[2].partition(":")
    return CameraSource(match[1] + match[3], unquote(username), unquote(password))


def _validate_local_source(address: str, base_directory: Path) -> str:
    if not address or "${" in address:
        raise UsageError("address must be a URL such as rtsp://10.0.0.5/stream, or a path")
    address = os.path.expanduser(address)
    if parse_webcam_device(address) is None and not os.path.exists(base_directory / address):
        raise UsageError(
            "the address is not a URL such as rtsp://10.0.0.5/stream, an IP address, or a file on "
            f"the computer that runs headcount (a relative path starts in {base_directory})"
        )
    return address
