"""Assigns each room an ID (`number`) that stays the same when the site file is edited."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import count
from sqlite3 import Connection
from typing import NamedTuple

from headcount.errors import UsageError
from headcount.service.config.rooms import RoomConfig
from headcount.service.storage.zone_store import reassign_drawings

logger = logging.getLogger(__name__)


class _StoredRoom(NamedTuple):
    name: str
    fingerprints: str  # space-separated
    history_days: float | None


def register_rooms(connection: Connection, rooms: Sequence[RoomConfig]) -> list[int]:
    """Return the rooms' IDs, matched by `number`, else name, else cameras. IDs are not reused."""
    stored_rooms = _load_rooms(connection)
    ids_by_name = _match_by_id_or_name(rooms, stored_rooms)
    ids_by_name |= _match_by_cameras(rooms, stored_rooms, ids_by_name)
    used_ids = {*stored_rooms, *ids_by_name.values()}
    unused_ids = (room_id for room_id in count(1) if room_id not in used_ids)
    room_ids = [ids_by_name.get(room.name) or next(unused_ids) for room in rooms]
    for room_id, room in zip(room_ids, rooms, strict=True):
        previous_room = stored_rooms.get(room_id)
        current_room = _StoredRoom(room.name, " ".join(room.camera_fingerprints), room.history_days)
        if current_room != previous_room:  # an unchanged site must start on a full disk
            connection.execute(
                "INSERT INTO rooms VALUES (?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE "
                "SET name = excluded.name, cameras = excluded.cameras, days = excluded.days",
                [room_id, *current_room],
            )
        if previous_room:
            reassign_drawings(connection, room_id, room, previous_room.fingerprints.split())
            if previous_room.name != room.name:
                logger.info(
                    "Room %d was renamed from %s to %s", room_id, previous_room.name, room.name
                )
    return room_ids


def find_room_ids(connection: Connection, rooms: Sequence[RoomConfig]) -> dict[str, int]:
    """Return the IDs by room name, of the rooms whose `number` is set or whose name is stored."""
    return _match_by_id_or_name(rooms, _load_rooms(connection))


def _load_rooms(connection: Connection) -> dict[int, _StoredRoom]:
    rows = connection.execute("SELECT number, name, cameras, days FROM rooms")
    return {room_id: _StoredRoom(*columns) for room_id, *columns in rows}


def _match_by_id_or_name(
    rooms: Sequence[RoomConfig], stored_rooms: dict[int, _StoredRoom]
) -> dict[str, int]:
    ids_by_name = {room.name: room.room_id for room in rooms if room.room_id}
    for room in rooms:
        stored_ids = {room_id for room_id, row in stored_rooms.items() if row.name == room.name}
        if not stored_ids:
            continue
        if room.room_id is None:
            available_ids = stored_ids - set(ids_by_name.values())
            if not available_ids:
                raise UsageError(
                    f"number {min(stored_ids)} belongs to {room.name}; give the other room a "
                    "different number"
                )
            ids_by_name[room.name] = max(available_ids)
        elif room.room_id not in stored_rooms:
            raise UsageError(
                f"the history of {room.name} is stored under number {min(stored_ids)}, got number "
                f"{room.room_id}; keep the number, or rename the room to start a new history"
            )
    return ids_by_name


def _match_by_cameras(
    rooms: Sequence[RoomConfig], stored_rooms: dict[int, _StoredRoom], ids_by_name: dict[str, int]
) -> dict[str, int]:
    """Match each remaining room to the remaining stored room with which it shares a camera."""
    unmatched_ids = sorted(stored_rooms.keys() - ids_by_name.values())
    fingerprints = {
        entry.name: set(entry.camera_fingerprints)
        for entry in rooms
        if entry.name not in ids_by_name
    }
    matches = [
        (name, room_id)
        for name in fingerprints
        for room_id in unmatched_ids
        if fingerprints[name].intersection(stored_rooms[room_id].fingerprints.split())
    ]
    match_counts = Counter(key for match in matches for key in match)
    for name, room_id in matches:
        if match_counts[name] > 1 or match_counts[room_id] > 1:
            raise UsageError(
                f"{name} has a camera of the former room {stored_rooms[room_id].name}, but the "
                f"match is ambiguous. Set `number = {room_id}` to continue that room's history, "
                "or an unused number to start a new one"
            )
    return dict(matches)
