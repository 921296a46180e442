"""The schema of `[[rooms]]` and their cameras."""

import math
import re
from collections import Counter
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS, MAX_HOLD_SECONDS
from headcount.analytics.ventilation import Ventilation, get_occupancy_category
from headcount.analytics.zones import Zones, load_zones
from headcount.errors import ZonesError
from headcount.media.video.camera_url import (
    ConnectionOptions,
    add_credentials,
    compute_source_fingerprint,
    parse_camera_url,
)
from headcount.media.video.sources import parse_webcam_device
from headcount.service.config.field_types import (
    SERIALIZE_AS_REFERENCE,
    ConfigSection,
    DisplayName,
    ExistingPath,
    PositiveNumber,
    SecretText,
    check_unique,
    get_context,
    resolve_existing_path,
)
from headcount.service.config.secrets import Secret

MAX_BACNET_INSTANCE = 4_194_302
MAX_PEOPLE = 1_000_000

_URL_LIKE_PATTERN = re.compile(r"^\W*(rtsps?|https?)\b|://|:.*@", re.IGNORECASE | re.DOTALL)


class CameraConfig(ConfigSection):
    source: Annotated[str, SERIALIZE_AS_REFERENCE]
    name: DisplayName | None = None
    username: SecretText = Secret()
    password: SecretText = Secret()
    zones_source: Path | Zones = Field(default=Zones(), alias="zones")
    fps: PositiveNumber | None = None
    ca_file: ExistingPath | None = None
    verify_tls: bool = True
    use_proxy: bool = False

    _zones: Zones
    _source_path: Path | None
    _connection_options: ConnectionOptions

    @property
    def zones(self) -> Zones:
        """The site file's zones. `ZoneStore` gives those in effect."""
        return self._zones

    @property
    def source_path(self) -> Path | None:
        """The absolute path of a file or directory source, which may not exist yet."""
        return self._source_path

    @property
    def connection_options(self) -> ConnectionOptions:
        return self._connection_options

    @property
    def resolved_source(self) -> str:
        """The source to open. It may contain credentials."""
        if self.username or self.password:
            return add_credentials(self.source, self.username, self.password)
        return str(self._source_path or self.source)

    @field_validator("source", mode="before")
    @classmethod
    def _convert_webcam_index(cls, source: Any) -> Any:
        return str(source) if type(source) is int else source

    @field_validator("source")
    @classmethod
    def _expand_source(cls, source: str, info: ValidationInfo) -> str:
        secret_store = get_context(info).secret_store
        if _URL_LIKE_PATTERN.search(source):  # any part of a URL can contain a password
            return secret_store.create_secret(source)
        return Secret(secret_store.expand_references(source), reference=source)

    @field_validator("zones_source", mode="before")
    @classmethod
    def _parse_zones_source(cls, value: Any, info: ValidationInfo) -> Path | Zones:
        if isinstance(value, str):
            return resolve_existing_path(Path(value), info)
        return Zones.model_validate(value)

    @model_validator(mode="after")
    def _resolve_source(self, info: ValidationInfo) -> Self:
        url = parse_camera_url(self.source)
        is_live = url is not None or parse_webcam_device(self.source) is not None
        if (self.username or self.password) and (not url or "@" in self.source.split("/")[2]):
            raise ValueError("username and password require a source URL without credentials")
        if is_live and self.fps:
            raise ValueError(f"fps applies only to recordings, got {self.fps:g} for a camera")
        self._source_path = None if is_live else self._resolve_source_path(info)
        self._connection_options = ConnectionOptions(self.ca_file, self.verify_tls, self.use_proxy)
        try:
            self._zones = load_zones(self.zones_source)
        except ZonesError as error:
            raise ValueError(str(error)) from None
        return self

    def _resolve_source_path(self, info: ValidationInfo) -> Path:
        """A missing path is accepted, because its file system may be mounted later."""
        if not self.source.strip():
            raise ValueError("source must be a URL, a webcam or a path, got an empty string")
        path = get_context(info).base_directory / self.source
        if _URL_LIKE_PATTERN.search(self.source) and not path.exists():
            raise ValueError(
                "source (not shown, as it may contain a password) is neither an existing path "
                "nor a URL of the form rtsp://host/path"
            )
        return path.absolute()


class RoomConfig(ConfigSection):
    name: DisplayName
    cameras: list[CameraConfig] = Field(min_length=1)
    view_mode: Literal["add", "overlap"] | None = Field(default=None, alias="views")
    room_id: int | None = Field(default=None, ge=1, le=MAX_BACNET_INSTANCE, alias="number")
    dark_is_empty: bool = False
    hold_seconds: float = Field(
        default=DEFAULT_HOLD_SECONDS, ge=0, le=MAX_HOLD_SECONDS, strict=True, alias="hold"
    )
    capacity: int | None = Field(default=None, ge=1, le=MAX_PEOPLE, strict=True)
    capacity_margin: float = Field(default=0.1, ge=0, lt=1, strict=True)  # also for the zones
    occupancy_from: Literal["cameras", "doors"] = "cameras"
    door_names: list[str] | None = Field(default=None, min_length=1, alias="doors")
    reset_time: time = Field(default=time(3), alias="reset_at")
    max_door_gap_seconds: float = Field(default=5, ge=2, strict=True, alias="max_door_gap")
    record_history: bool = Field(default=True, alias="history")
    history_days: PositiveNumber | None = None
    area_m2: PositiveNumber | None = None
    occupancy_category: str | None = Field(default=None, alias="use")
    design_population: PositiveNumber | None = Field(default=None, alias="design_people")
    airflow_per_person: PositiveNumber | None = Field(default=None, alias="air_per_person")  # L/s
    airflow_per_m2: float | None = Field(default=None, ge=0, alias="air_per_m2")  # L/s
    distribution_effectiveness: float = Field(default=1, ge=0.3, le=2, alias="air_effectiveness")

    @field_validator("occupancy_category")
    @classmethod
    def _validate_category(cls, category: str | None) -> str | None:
        if category is not None:
            get_occupancy_category(category)
        return category

    @field_validator("reset_time", mode="before")
    @classmethod
    def _parse_reset_time(cls, value: Any) -> time:
        """Pydantic would read the number 3 as three seconds after midnight."""
        match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value))
        if not match:
            raise ValueError(f'expected a local time from "00:00" to "23:59", got {value!r}')
        return time(int(match[1]), int(match[2]))

    @model_validator(mode="after")
    def _validate_door_settings(self) -> Self:
        if self.door_names and not self.counts_from_doors:
            raise ValueError(f'`doors` of {self.name} requires occupancy_from = "doors"')
        return self

    @model_validator(mode="after")
    def _validate_cameras(self) -> Self:
        if len(self.cameras) > 1 and self.view_mode is None and not self.counts_from_doors:
            raise ValueError(
                f'{self.name} has {len(self.cameras)} cameras: set views = "add" if they show '
                'different people, or "overlap" if they show the same people'
            )
        check_unique("cameras named", (camera.name for camera in self.cameras))
        return self

    @property
    def counts_from_doors(self) -> bool:
        return self.occupancy_from == "doors"

    @property
    def camera_fingerprints(self) -> list[str]:
        """A stored key per camera. Each repetition of a source appends a `+`."""
        occurrence_counts, fingerprints = Counter[str](), []
        for camera in self.cameras:
            fingerprint = compute_source_fingerprint(camera.source)
            fingerprints.append(fingerprint + "+" * occurrence_counts[fingerprint])
            occurrence_counts[fingerprint] += 1
        return fingerprints

    @property
    def ventilation(self) -> Ventilation | None:
        """None unless the room has an area, and a category or all three of its values."""
        if self.area_m2 is None:
            return None
        per_person, per_m2 = self.airflow_per_person, self.airflow_per_m2
        population = self.design_population
        if self.occupancy_category:
            category = get_occupancy_category(self.occupancy_category)
            per_person = per_person or category.airflow_per_person
            per_m2 = category.airflow_per_m2 if per_m2 is None else per_m2
            population = population or math.ceil(self.area_m2 * category.people_per_100_m2 / 100)
        if per_person is None or per_m2 is None or population is None:
            return None
        effectiveness = self.distribution_effectiveness
        return Ventilation(
            per_person / effectiveness, per_m2 * self.area_m2 / effectiveness, population
        )
