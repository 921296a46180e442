"""Builders for tests of the service's database."""

import math
from types import SimpleNamespace

from headcount.service.config.rooms import RoomConfig
from headcount.service.storage.occupancy_history import insert_reading, iterate_change_pages
from headcount.service.storage.room_registry import register_rooms


def make_room_config(name, *cameras, **settings):
    """Each camera is a URL path, or a (URL path, camera name) pair. No camera is ever opened."""
    pairs = [camera if isinstance(camera, tuple) else (camera, None) for camera in cameras]
    tables = [{"source": f"rtsp://127.0.0.1/{path}", "name": label} for path, label in pairs]
    return RoomConfig.model_validate({"name": name, "cameras": tables, "views": "add", **settings})


def make_stub_room(occupancy):
    """Return room 1 as `Recorder` reads it. Assign `room.occupancy` to change its state."""
    room = SimpleNamespace(room_id=1, config=make_room_config("A", 1), is_starting=False)
    room.occupancy, room.get_state = occupancy, lambda: room
    return room


def register_configs(database, *room_configs):
    with database.open_transaction() as connection:
        return register_rooms(connection, room_configs)


def insert_readings(database, readings, is_first=False):
    """Insert (timestamp, occupancy) pairs for room 1. Return whether each one was recorded."""
    with database.open_transaction() as connection:
        return [
            insert_reading(connection, 1, timestamp, occupancy, is_first and index == 0)
            for index, (timestamp, occupancy) in enumerate(readings)
        ]


def read_changes(database):
    pages = iterate_change_pages(database, 1, -math.inf, math.inf)
    return [change for page in pages for change in page]


def read_occupancies(database):
    return [occupancy for _, occupancy in read_changes(database)]
