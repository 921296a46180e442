"""The BACnet points list.

The instance of a room's people, occupied, outdoor air and full objects is the room's ID. Any other
instance is a hash of that ID and the object's role, so it survives restarts and other edits.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from headcount.service.room_state import LiveRoom
from headcount.service.state_types import RoomState

_HASHED_INSTANCES = range(1_000_000, 4_000_000)
TOTAL_MODULUS = 10_000_000  # a BACnet REAL represents every integer only up to 2**24


class BacnetPoint(NamedTuple):
    """One object. The field names are columns of points.csv."""

    object_type: str
    instance: int
    name: str
    units: str
    description: str


class PointValue(NamedTuple):
    room_name: str
    value: float | None  # None keeps the previous value
    is_reliable: bool


class _Measurement(NamedTuple):
    object_type: str
    role: str  # the object's name without its room's
    units: str
    description: str
    value: float | None
    is_reliable: bool = True


# By object type: the name's suffix, the units and the description.
_POINT_TEMPLATES = {
    "analog-input": ("people", "no-units", "People in the room"),
    "binary-input": ("occupied", "", "Whether anyone is in the room"),
    "analog-value": (
        "outdoor air",
        "liters-per-second",
        "Outdoor-air demand; for a full room while unknown",
    ),
}


def list_points(room: LiveRoom) -> list[BacnetPoint]:
    return [
        BacnetPoint(object_type, room.room_id, f"{room.name} {suffix}", units, description)
        for object_type, (suffix, units, description) in _POINT_TEMPLATES.items()
        if room.ventilation or object_type != "analog-value"
    ]


def list_detail_points(states: Sequence[RoomState]) -> dict[BacnetPoint, PointValue]:
    """Return the points of capacities, doors, lines and zones, with their values."""
    points: dict[BacnetPoint, PointValue] = {}
    used_instances = {state.number for state in states}
    used_names = {
        f"{room_state.name} {suffix}"
        for room_state in states
        for suffix, *_ in _POINT_TEMPLATES.values()
    }
    for state in sorted(states, key=lambda state: state.number):
        for object_type, role, units, description, value, is_reliable in _list_measurements(state):
            instance = state.number
            if role != "full":
                role_hash = zlib.crc32(f"{state.number} {role}".encode())
                instance = _HASHED_INSTANCES[role_hash % len(_HASHED_INSTANCES)]
                while instance in used_instances:
                    instance += 1
                used_instances.add(instance)
            name = f"{state.name} {role}"
            while name in used_names:  # BACnet requires unique names
                name += f" {instance}"
            used_names.add(name)
            point = BacnetPoint(object_type, instance, name, units, description)
            points[point] = PointValue(state.name, value, is_reliable and value is not None)
    return points


def build_points_table(device_instance: int, rooms: Sequence[LiveRoom]) -> list[Sequence[object]]:
    """Return the rows of points.csv, with the header first."""
    rooms = tuple(rooms)
    rows = [(device_instance, room.name, *point) for room in rooms for point in list_points(room)]
    for point, value in list_detail_points([room.get_state() for room in rooms]).items():
        rows.append((device_instance, value.room_name, *point))
    return [("device", "room", *BacnetPoint._fields), *rows]


def _list_measurements(state: RoomState) -> Iterator[_Measurement]:
    if state.capacity:
        yield _Measurement("binary-value", "full", "", "Whether the room is full", state.full)
    if doors := state.doors:
        yield _create_count("door imbalance", "Entries minus exits today", doors["imbalance"])
        yield _create_count("door error", "Entries minus exits at the last reset", doors["error"])
    for name, line in state.lines.items():
        for direction, total in (("in", line["in"]), ("out", line["out"])):
            role, description = f"line {name} {direction}", "Running total of crossings"
            count = _create_count(role, description, total % TOTAL_MODULUS)
            yield count._replace(is_reliable=line["counting"])
    for name, zone in state.zone_details.items():
        prefix = f"zone {name}"
        yield _create_count(f"{prefix} people", "People in the zone", state.zones[name])
        yield _create_count(f"{prefix} stays", "Running total of stays", zone.stays % TOTAL_MODULUS)
        # Without a finished stay the value is 0, because a fault would raise an alarm every night.
        for role, description, seconds in [
            ("longest stay", "Longest present stay", zone.longest_stay_s),
            ("median stay", "Median of today's stays", zone.median_stay_s or 0),
            ("p90 stay", "90th percentile of today's stays", zone.p90_stay_s or 0),
        ]:
            yield _Measurement("analog-input", f"{prefix} {role}", "seconds", description, seconds)
        if zone.capacity:
            description = "Whether the zone is full"
            yield _Measurement("binary-value", f"{prefix} full", "", description, zone.full)


def _create_count(role: str, description: str, value: int | None) -> _Measurement:
    return _Measurement("analog-input", role, "no-units", description, value)
