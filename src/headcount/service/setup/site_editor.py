"""Adds, changes and removes the rooms of the site file, and applies the result."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from headcount.analytics.ventilation import OCCUPANCY_CATEGORIES
from headcount.errors import HeadcountError
from headcount.service.config.document import SiteDocument
from headcount.service.config.field_types import ConfigContext
from headcount.service.config.loader import SiteFile, parse_site_file
from headcount.service.config.rooms import CameraConfig, RoomConfig
from headcount.service.config.store import ConfigStore, ConflictError
from headcount.service.runtime import ServiceRuntime
from headcount.service.setup.camera_form import (
    CameraDescription,
    CameraForm,
    CameraSource,
    FormText,
    compute_camera_changes,
    describe_camera,
    resolve_source,
)

_MAX_CAMERA_COUNT = 100
_SETTING_KEYS = [
    key
    for name, field in RoomConfig.model_fields.items()
    if (key := field.alias or name) not in ("name", "cameras", "number")
]


class RoomForm(BaseModel):
    """`settings` holds `[[rooms]]` keys. An omitted key is kept, and null deletes one."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: FormText
    settings: dict[str, bool | int | float | FormText | list[FormText] | None] = {}
    cameras: list[CameraForm] = Field(min_length=1, max_length=_MAX_CAMERA_COUNT)


@dataclass(frozen=True)
class RoomDescription:
    name: str
    version: str
    settings: dict[str, Any]
    cameras: list[CameraDescription]


@dataclass(frozen=True)
class SiteDescription:
    site_file: str
    is_writable: bool
    is_applied: bool  # False if the file's rooms were edited since the service read them
    camera_views: bool
    uses: list[str]
    rooms: list[RoomDescription]


class FormError(HeadcountError):
    """A submitted value is invalid. `location` is its key, or ("cameras", index)."""

    def __init__(self, message: str, location: Sequence[str | int]) -> None:
        super().__init__(message)
        self.location = location


class RoomChangedError(ConflictError):
    """The room was changed, renamed or removed after the form was loaded."""


class SiteEditor:
    """Every operation starts from the file on disk, so it preserves concurrent manual edits."""

    def __init__(self, store: ConfigStore, runtime: ServiceRuntime) -> None:
        self._store, self._runtime = store, runtime
        self._base_directory = store.path.parent.absolute()

    def describe_site(self) -> SiteDescription:
        with self._store.lock:
            site_file, applied_site = self._read_file(), self._store.site
        return SiteDescription(
            site_file=str(self._store.path.absolute()),
            is_writable=self._store.is_writable,
            is_applied=site_file.site.rooms == applied_site.rooms,
            camera_views=applied_site.web.camera_views,
            uses=list(OCCUPANCY_CATEGORIES),
            rooms=[
                _describe_room(site_file, room_index)
                for room_index in range(len(site_file.site.rooms))
            ],
        )

    def reload_file(self) -> None:
        self._store.reload_file(self._runtime.apply_config)

    def set_camera_views(self, is_enabled: bool) -> None:
        self._edit_file(lambda _, document: document.set_web_value("camera_views", is_enabled))

    def remove_room(self, name: str, version: str) -> None:
        def edit_document(site_file: SiteFile, document: SiteDocument) -> None:
            index = _find_room_index(site_file, name)
            if index is None or _describe_room(site_file, index).version != version:
                raise RoomChangedError(f"{name} was changed or removed after it was loaded")
            document.remove_room(index)

        self._edit_file(edit_document)

    def save_room(self, form: RoomForm, name: str | None, version: str | None) -> None:
        """Change the room `name` if it still has `version`. With `name=None`, add a room.

        A request whose result is already saved succeeds, so it can be repeated after a timeout.
        """
        if unknown_keys := sorted(form.settings.keys() - _SETTING_KEYS):
            raise FormError(f"expected one of {', '.join(_SETTING_KEYS)}", unknown_keys[:1])
        form = form.model_copy(update={"name": form.name.strip()})
        sources = [
            self._resolve_source(camera, camera_index)
            for camera_index, camera in enumerate(form.cameras)
        ]

        def edit_document(site_file: SiteFile, document: SiteDocument) -> None:
            index, same_name_index = (
                _find_room_index(site_file, room_name) for room_name in (name, form.name)
            )
            is_current = index is not None and _describe_room(site_file, index).version == version
            if name is not None and not is_current:
                if not self._is_saved(site_file, form, sources):
                    raise RoomChangedError(f"{name} was changed or removed after it was loaded")
            elif same_name_index in (None, index):
                self._write_room(site_file, document, index, form, sources)
            elif index is not None or not self._is_saved(site_file, form, sources):
                raise FormError(f"another room is already named {form.name}", ["name"])

        self._edit_file(edit_document)

    def create_preview_room(
        self, form: CameraForm, room_name: str | None
    ) -> tuple[RoomConfig, CameraSource | None]:
        """Return an unsaved room with this one camera, and the camera's new source if any."""
        source, site_file = self._resolve_source(form, 0), self._read_file()
        room_form = RoomForm(name=room_name or "Preview", cameras=[form])
        index = _find_room_index(site_file, room_name)
        (camera,) = self._validate_room(site_file, index, room_form, [source]).cameras
        return RoomConfig.model_construct(name="Preview", cameras=[camera]), source

    def _read_file(self) -> SiteFile:
        try:
            return self._store.read_file()
        except HeadcountError as error:
            raise ConflictError(f"correct the site file first: {error}") from None

    def _edit_file(self, edit_document: Callable[[SiteFile, SiteDocument], None]) -> None:
        with self._store.lock:
            original_file = self._read_file()
            document = SiteDocument(original_file.text)
            edit_document(original_file, document)
            edited_file = parse_site_file(
                self._store.path, document.format_text(), original_file.secret_store
            )
            self._store.write_file(original_file, edited_file, self._runtime.apply_config)

    def _resolve_source(self, form: CameraForm, index: int) -> CameraSource | None:
        try:
            return resolve_source(form, self._base_directory)
        except HeadcountError as error:
            raise FormError(str(error), ["cameras", index]) from None

    def _is_saved(
        self, site_file: SiteFile, form: RoomForm, sources: list[CameraSource | None]
    ) -> bool:
        index = _find_room_index(site_file, form.name)
        try:
            room = self._validate_room(site_file, index, form, sources)
        except FormError:
            return False
        return index is not None and room == site_file.site.rooms[index]

    def _validate_room(
        self,
        site_file: SiteFile,
        index: int | None,
        form: RoomForm,
        sources: list[CameraSource | None],
    ) -> RoomConfig:
        """Return the room that results from applying `form` to the room at `index`."""
        saved_settings = {} if index is None else site_file.settings["rooms"][index]
        cameras = [
            _merge_values(
                {} if saved_index is None else saved_settings["cameras"][saved_index], changes
            )
            for saved_index, changes in _list_camera_changes(site_file, index, form, sources)
        ]
        settings = _merge_values(
            saved_settings, {**form.settings, "name": form.name, "cameras": cameras}
        )
        context = ConfigContext(self._store.path.parent, site_file.secret_store)
        try:
            return RoomConfig.model_validate(settings, context=context)
        except ValidationError as error:
            details = error.errors()[0]
            raise FormError(details["msg"].removeprefix("Value error, "), details["loc"]) from None

    def _write_room(
        self,
        site_file: SiteFile,
        document: SiteDocument,
        index: int | None,
        form: RoomForm,
        sources: list[CameraSource | None],
    ) -> None:
        self._validate_room(site_file, index, form, sources)
        camera_changes = _list_camera_changes(site_file, index, form, sources)
        if index is None:
            values = {"name": form.name, "number": self._choose_room_id(site_file, form.name)}
            document.add_room(values | form.settings, [changes for _, changes in camera_changes])
            return
        saved_room, table = site_file.site.rooms[index], document.get_room(index)
        table.update_values({"name": form.name, **form.settings})
        for live_room in self._runtime.rooms:  # a renamed room is identified by its number
            if form.name != live_room.name == saved_room.name and saved_room.room_id is None:
                table.update_values({"number": live_room.room_id})
        for saved_index, changes in camera_changes:
            if saved_index is None:
                document.add_camera(index, changes)
            else:
                document.get_camera(index, saved_index).update_values(changes)
        kept_indices = {saved_index for saved_index, _ in camera_changes}
        for saved_index in reversed(range(len(saved_room.cameras))):
            if saved_index not in kept_indices:
                document.remove_camera(index, saved_index)

    def _choose_room_id(self, site_file: SiteFile, name: str) -> int:
        """A room continues the history of a removed room with its name, but not with its camera."""
        with self._runtime.database.open_transaction() as connection:
            names_by_id = dict(connection.execute("SELECT number, name FROM rooms"))
        written_ids = {room.room_id for room in site_file.site.rooms}
        former_ids = {room_id for room_id in names_by_id if names_by_id[room_id] == name}
        unused_id = next(
            room_id
            for room_id in count(1)
            if room_id not in names_by_id and room_id not in written_ids
        )
        return max(former_ids - written_ids, default=unused_id)


def _find_room_index(site_file: SiteFile, name: str | None) -> int | None:
    return next(
        (room_index for room_index, room in enumerate(site_file.site.rooms) if room.name == name),
        None,
    )


def _describe_room(site_file: SiteFile, index: int) -> RoomDescription:
    room, written_room = site_file.site.rooms[index], site_file.settings["rooms"][index]
    settings = {key: written_room[key] for key in _SETTING_KEYS if key in written_room}
    cameras = [
        describe_camera(camera_id, camera, written_camera["source"])
        for camera_id, camera, written_camera in zip(
            room.camera_fingerprints, room.cameras, written_room["cameras"], strict=True
        )
    ]
    # The version covers no password, which could otherwise be guessed from it offline.
    content = json.dumps([room.name, settings, cameras], default=repr)
    version = hashlib.sha256(content.encode()).hexdigest()[:16]
    return RoomDescription(room.name, version, settings, cameras)


def _list_camera_changes(
    site_file: SiteFile, index: int | None, form: RoomForm, sources: list[CameraSource | None]
) -> list[tuple[int | None, dict[str, Any]]]:
    """Return each submitted camera's index in the saved room, if any, and its keys to change."""
    saved_cameras: dict[str | None, tuple[int, CameraConfig]] = {}
    if index is not None:
        room = site_file.site.rooms[index]
        saved_cameras.update(zip(room.camera_fingerprints, enumerate(room.cameras), strict=True))
    camera_changes = []
    for form_index, (camera_form, source) in enumerate(zip(form.cameras, sources, strict=True)):
        saved_index, camera = saved_cameras.pop(camera_form.id, (None, None))
        try:
            changes = compute_camera_changes(camera_form, source, camera, site_file.secret_store)
        except HeadcountError as error:
            raise FormError(str(error), ["cameras", form_index]) from None
        camera_changes.append((saved_index, changes))
    return camera_changes


def _merge_values(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (values | changes).items() if value is not None}
