"""The schema of the site file: its top level, `[web]`, and the table of each output."""

import os
import re
import ssl
from ipaddress import IPv4Interface
from typing import Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from headcount.service.config.field_types import (
    MAX_PORT,
    ConfigSection,
    DisplayName,
    ExistingPath,
    ExpandedText,
    HostName,
    ModelName,
    MqttTopic,
    PositiveNumber,
    SecretText,
    UdpAddress,
    check_unique,
    translate_file_errors,
)
from headcount.service.config.rooms import MAX_BACNET_INSTANCE, RoomConfig
from headcount.service.config.secrets import Secret

MIN_TOKEN_LENGTH = 16
TOKEN_PATTERN = re.compile(f"[!-~]{{{MIN_TOKEN_LENGTH},}}")


def _read_environment_token(name: str) -> Secret:
    return Secret(os.environ[name], reference=f"${{{name}}}") if name in os.environ else Secret()


class WebConfig(ConfigSection):
    host: ExpandedText = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=MAX_PORT)
    read_token: SecretText = Field(
        default_factory=lambda: _read_environment_token("HEADCOUNT_READ_TOKEN")
    )
    write_token: SecretText = Field(
        default_factory=lambda: _read_environment_token("HEADCOUNT_CHANGE_TOKEN"),
        alias="change_token",
    )
    certificate_file: ExistingPath | None = Field(default=None, alias="certificate")
    key_file: ExistingPath | None = Field(default=None, alias="key")
    camera_views: bool = False

    @model_validator(mode="after")
    def _validate_tokens(self) -> Self:
        if self.read_token and self.write_token in ("", self.read_token):
            raise ValueError(
                "to protect reading, read_token and change_token must both be set and differ"
            )
        for key, token in (("read_token", self.read_token), ("change_token", self.write_token)):
            if token and not TOKEN_PATTERN.fullmatch(token):
                raise ValueError(
                    f"{key} must be at least {MIN_TOKEN_LENGTH} ASCII characters without spaces"
                )
        return self

    @model_validator(mode="after")
    def _validate_certificate(self) -> Self:
        if self.key_file and not self.certificate_file:
            raise ValueError("key requires certificate")
        if self.certificate_file:
            with translate_file_errors("certificate and key"):
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate_file, self.key_file, password="")
        return self


class MqttConfig(ConfigSection):
    host: HostName
    port: int | None = Field(default=None, ge=1, le=MAX_PORT)
    username: SecretText = Secret()
    password: SecretText = Secret()
    use_tls: bool = Field(default=False, alias="tls")
    ca_file: ExistingPath | None = None
    installation_name: str | None = Field(default=None, pattern=r"^[a-zA-Z0-9_-]+$", alias="name")
    topic_prefix: MqttTopic = Field(default="headcount", alias="topic")
    discovery_prefix: MqttTopic = Field(default="homeassistant", alias="discovery")

    @model_validator(mode="after")
    def _validate_connection(self) -> Self:
        if self.ca_file and not self.use_tls:
            raise ValueError("ca_file requires tls = true")
        if self.ca_file:
            with translate_file_errors("ca_file"):
                ssl.create_default_context(cafile=self.ca_file)
        if self.password and not self.username:
            raise ValueError("password requires username")
        return self


class BacnetConfig(ConfigSection):
    address: UdpAddress
    device_instance: int = Field(ge=0, le=MAX_BACNET_INSTANCE, alias="device")
    device_name: DisplayName | None = Field(default=None, alias="name")
    bbmd_address: UdpAddress | None = Field(default=None, alias="bbmd")

    @model_validator(mode="after")
    def _validate_subnet(self) -> Self:
        interface = IPv4Interface(self.address.partition(":")[0])
        has_subnet = interface.network.num_addresses > 1
        if not (has_subnet or interface.is_loopback or self.bbmd_address):
            raise ValueError(
                "address needs its subnet prefix, such as /24, to receive broadcasts, "
                f"got {self.address!r}"
            )
        return self


class WebhookConfig(ConfigSection):
    url: SecretText  # its path often is the credential
    token: SecretText = Secret()
    ca_file: ExistingPath | None = None

    @model_validator(mode="after")
    def _validate_request(self) -> Self:
        if not _is_http_url(self.url):
            raise ValueError(
                "url (not shown, as it may be secret) must have the form http(s)://host/path, in "
                "ASCII, without spaces, a user name or a password"
            )
        if self.token and not re.fullmatch("[!-~]+", self.token):
            raise ValueError("token must consist of ASCII characters without spaces")
        if self.ca_file:
            with translate_file_errors("ca_file"):
                ssl.create_default_context(cafile=self.ca_file)
        return self


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.hostname and parts.port != 0 and parts.username is None
    except ValueError:  # its message quotes the URL
        return False
    return bool(has_address and re.fullmatch("https?://[!-~]+", url))


class SiteConfig(ConfigSection):
    rooms: list[RoomConfig] = Field(default=[], max_length=500)
    model: ModelName = "video"
    photo_model: ModelName = "photo"
    interval_seconds: float = Field(default=1, ge=0.2, le=5, alias="every")
    thread_count: int | None = Field(default=None, ge=1, strict=True, alias="threads")
    history_days: PositiveNumber = 400
    timezone: ZoneInfo | None = None
    web: WebConfig = Field(default={}, validate_default=True)
    mqtt: MqttConfig | None = None
    bacnet: BacnetConfig | None = None
    webhook: WebhookConfig | None = None

    @model_validator(mode="after")
    def _validate_rooms(self) -> Self:
        check_unique("rooms named", (room.name for room in self.rooms))
        check_unique("rooms with the number", (room.room_id for room in self.rooms))
        for room in self.rooms:
            if room.history_days and room.history_days > self.history_days:
                raise ValueError(
                    f"history_days of {room.name} must not exceed the site's "
                    f"{self.history_days:g}, got {room.history_days:g}"
                )
        return self
