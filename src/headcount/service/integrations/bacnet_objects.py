"""The BACnet objects of the rooms, kept equal to the rooms' configuration and state."""

import asyncio
import math
import zlib
from collections.abc import Sequence
from typing import Any

from bacpypes3.basetypes import Reliability
from bacpypes3.local.analog import AnalogInputObject, AnalogValueObject
from bacpypes3.local.binary import BinaryInputObject, BinaryValueObject

from headcount.service.integrations.bacnet_points import (
    BacnetPoint,
    PointValue,
    list_detail_points,
    list_points,
)
from headcount.service.integrations.bacnet_stack import ReadOnlyApplication, set_reliability
from headcount.service.room_state import LiveRoom
from headcount.service.state_types import RoomState


class RoomObjects:
    """Owns the room objects of one application."""

    def __init__(self, application: ReadOnlyApplication) -> None:
        self._application = application
        self._rooms: tuple[LiveRoom, ...] | None = None
        self._detail_points: dict[BacnetPoint, PointValue] = {}
        self._objects: dict[tuple[str, int], Any] = {}  # by object type and instance

    async def set_rooms(self, rooms: Sequence[LiveRoom]) -> None:
        """Add, rename and delete objects. An object that remains keeps its subscriptions."""
        rooms, previous_points = tuple(rooms), self._detail_points.keys()
        self._detail_points = list_detail_points([room.get_state() for room in rooms])
        if rooms == self._rooms and self._detail_points.keys() == previous_points:
            return
        room_points = [point for room in rooms for point in list_points(room)]
        points = {(p.object_type, p.instance): p for p in (*room_points, *self._detail_points)}
        removed_keys = self._objects.keys() - points.keys()
        # Subscribers keep the last value that they receive, so that must be the fail-safe one.
        for room in self._rooms or ():
            if any((p.object_type, p.instance) in removed_keys for p in list_points(room)):
                self._write_state(room, room.get_state(is_stopped=True))
        for key in removed_keys.intersection((p.object_type, p.instance) for p in previous_points):
            set_reliability(self._objects[key], Reliability.communicationFailure)
        await asyncio.sleep(0)  # the notifications are sent by the event loop's next iteration
        # All are detached before any is renamed, because two rooms may have swapped names.
        for bacnet_object in self._objects.values():
            self._application.delete_object(bacnet_object)
        for key in removed_keys:
            self._application.cancel_subscriptions(self._objects.pop(key))
        for key, point in points.items():
            if key not in self._objects:
                self._objects[key] = _create_object(point, int(point not in self._detail_points))
            self._objects[key].objectName = point.name
            self._application.add_object(self._objects[key])
        self._rooms = rooms
        # A checksum in place of a counter also changes with an edit between two runs.
        device = self._application.device_object
        database_description = repr([str(device.objectName), *sorted(points.values())])
        device.databaseRevision = zlib.crc32(database_description.encode())

    def update_values(self, is_stopped: bool = False) -> None:
        """Call this after `set_rooms`, which reads the values of the detail points."""
        for room in self._rooms or ():
            self._write_state(room, room.get_state(is_stopped=is_stopped))
        for point, (_, value, is_reliable) in self._detail_points.items():
            bacnet_object = self._objects[point.object_type, point.instance]
            if value is not None:
                is_binary = point.object_type == "binary-value"
                bacnet_object.presentValue = int(value) if is_binary else value
            set_reliability(bacnet_object, _get_reliability(is_reliable and not is_stopped))

    def _write_state(self, room: LiveRoom, state: RoomState) -> None:
        """An unknown room reads as occupied, for controllers that ignore the fault flag."""
        people_object = self._objects["analog-input", room.room_id]
        occupied_object = self._objects["binary-input", room.room_id]
        occupancy = state.occupancy
        if occupancy is None and room.ventilation:
            occupancy = math.ceil(room.ventilation.design_occupancy)
        elif occupancy is None:
            occupancy = max(people_object.presentValue, 1)
        people_object.presentValue = occupancy
        occupied_object.presentValue = int(occupancy > 0)
        if room.ventilation:
            self._objects["analog-value", room.room_id].presentValue = state.outdoor_air_l_s
        reliability = _get_reliability(not state.problem)
        set_reliability(people_object, reliability)
        set_reliability(occupied_object, reliability)


def _get_reliability(is_reliable: bool) -> Any:
    return Reliability.noFaultDetected if is_reliable else Reliability.communicationFailure


def _create_object(point: BacnetPoint, initial_value: int) -> Any:
    properties = {
        "objectIdentifier": (point.object_type, point.instance),
        "objectName": point.name,
        "description": point.description,
        "presentValue": initial_value,
        "eventState": "normal",
        "outOfService": False,
        "reliability": Reliability.noFaultDetected,
    }
    if point.object_type == "binary-input":
        return BinaryInputObject(
            **properties, activeText="Occupied", inactiveText="Unoccupied", polarity="normal"
        )
    if point.object_type == "binary-value":
        return BinaryValueObject(**properties, activeText="Full", inactiveText="Not full")
    object_class = AnalogInputObject if point.object_type == "analog-input" else AnalogValueObject
    return object_class(**properties, units=point.units, covIncrement=1)
