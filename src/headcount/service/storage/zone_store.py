"""The zones in effect for each camera: its drawing if one is saved, else the site file's zones."""

import hashlib
import logging
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from headcount.analytics.zones import Zones
from headcount.service.config.rooms import RoomConfig

logger = logging.getLogger(__name__)


class CameraZones(NamedTuple):
    zones: Zones
    is_confirmed: bool  # False while it is ambiguous which drawing belongs to the camera
    version: str  # changes with the zones and with the camera's source


class _Drawing(NamedTuple):
    fingerprint: str
    camera_name: str | None
    zones_json: str
    is_confirmed: bool


def load_camera_zones(
    connection: Connection, room_id: int, room: RoomConfig, camera_index: int
) -> CameraZones:
    fingerprint = room.camera_fingerprints[camera_index]
    row = connection.execute(
        "SELECT zones, is_confirmed FROM drawings WHERE room = ? AND camera = ?",
        [room_id, fingerprint],
    ).fetchone()
    zones, is_confirmed = room.cameras[camera_index].zones, True
    if row:
        zones, is_confirmed = Zones.model_validate_json(row[0]), bool(row[1])
    content = f"{fingerprint} {is_confirmed} {zones.model_dump_json()}"
    return CameraZones(zones, is_confirmed, hashlib.sha256(content.encode()).hexdigest()[:16])


def save_drawing(
    connection: Connection, room_id: int, room: RoomConfig, camera_index: int, zones: Zones | None
) -> None:
    """Store a camera's drawing. With `zones=None`, revert to the site file's zones."""
    fingerprint, name = room.camera_fingerprints[camera_index], room.cameras[camera_index].name
    connection.execute(
        "DELETE FROM drawings WHERE room = ? AND (camera = ? OR camera_name = ?)",
        [room_id, fingerprint, name],
    )
    if zones is not None:
        drawing = _Drawing(fingerprint, name, zones.model_dump_json(), is_confirmed=True)
        _insert_drawings(connection, room_id, [drawing])


def reassign_drawings(
    connection: Connection, room_id: int, room: RoomConfig, previous_fingerprints: Sequence[str]
) -> None:
    """Store each drawing under its camera's current fingerprint. Unmatched drawings are kept."""
    rows = connection.execute(
        "SELECT camera, camera_name, zones, is_confirmed FROM drawings WHERE room = ? "
        "ORDER BY rowid",
        [room_id],
    )
    stored_drawings = [_Drawing(*row) for row in rows]
    fingerprints = room.camera_fingerprints
    matches, unmatched_drawings = _match_drawings(stored_drawings, room, previous_fingerprints)
    drawings = {
        fingerprints[index]: drawing._replace(camera_name=room.cameras[index].name)
        for index, drawing in matches.items()
    }
    for drawing in unmatched_drawings:
        key = drawing.fingerprint
        while key in drawings or key in fingerprints:  # its source now belongs to another camera
            key += "~"
        drawings[key] = drawing
    rekeyed_drawings = [drawing._replace(fingerprint=key) for key, drawing in drawings.items()]
    if set(rekeyed_drawings) != set(stored_drawings):
        connection.execute("DELETE FROM drawings WHERE room = ?", [room_id])
        _insert_drawings(connection, room_id, rekeyed_drawings)
    if unmatched_drawings:
        logger.warning("%s: zones were drawn for a camera that the room no longer has", room.name)
    for index in matches:
        if (camera := room.cameras[index]).zones != Zones():
            name = camera.name or index + 1
            logger.info("%s, camera %s: the drawn zones override the site file's", room.name, name)


def _match_drawings(
    drawings: Sequence[_Drawing], room: RoomConfig, previous_fingerprints: Sequence[str]
) -> tuple[dict[int, _Drawing], list[_Drawing]]:
    """Return the drawing of each camera index, and the drawings that match no camera.

    A drawing follows its camera's name, else its source, else its position if that camera's source
    is the only one that changed. If a drawing is left over after that, each new camera gets an
    unconfirmed one, because counting without a mask would be wrong.
    """
    fingerprints = room.camera_fingerprints
    matches: dict[int, _Drawing] = {}
    unmatched_drawings = {drawing.fingerprint: drawing for drawing in drawings}
    for drawing in drawings:
        for index, camera in enumerate(room.cameras):
            if camera.name and camera.name == drawing.camera_name and index not in matches:
                matches[index] = unmatched_drawings.pop(drawing.fingerprint)
    for index, fingerprint in enumerate(fingerprints):
        if index not in matches and fingerprint in unmatched_drawings:
            matches[index] = unmatched_drawings.pop(fingerprint)
    # An unconfirmed drawing is only a copy, made for a camera that has now left.
    unmatched_drawings = {
        key: drawing for key, drawing in unmatched_drawings.items() if drawing.is_confirmed
    }

    new_indices = [
        camera_index
        for camera_index, key in enumerate(fingerprints)
        if key not in previous_fingerprints
    ]
    is_single_change = len(new_indices) == 1 and len(fingerprints) == len(previous_fingerprints)
    previous_by_index = dict(enumerate(previous_fingerprints))
    for index in new_indices:
        if index in matches or not unmatched_drawings:
            continue
        candidate = unmatched_drawings.get(previous_by_index.get(index, ""))
        if candidate and is_single_change and (not candidate.camera_name or len(fingerprints) == 1):
            matches[index] = unmatched_drawings.pop(candidate.fingerprint)
        else:
            zones = room.cameras[index].zones
            zones_json = candidate.zones_json if candidate else zones.model_dump_json()
            matches[index] = _Drawing(fingerprints[index], None, zones_json, is_confirmed=False)
    return matches, list(unmatched_drawings.values())


def _insert_drawings(connection: Connection, room_id: int, drawings: Sequence[_Drawing]) -> None:
    rows = [(room_id, *drawing) for drawing in drawings]
    connection.executemany("INSERT INTO drawings VALUES (?, ?, ?, ?, ?)", rows)
