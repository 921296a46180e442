"""The BACnet device follows rooms that are added, renamed and removed while it runs."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from bacpypes3.primitivedata import ObjectIdentifier

from headcount.service.config.schema import BacnetConfig
from headcount.service.integrations.bacnet import BacnetDevice
from test_support.bacnet import read_property, receive_notification, run_controller
from test_support.cameras import find_free_port
from test_support.service import wait_until

PEOPLE_ID = ObjectIdentifier("analog-input,1")


class FakeRoom:
    ventilation = None

    def __init__(self, room_id, name, occupancy):
        self.room_id, self.name, self.occupancy = room_id, name, occupancy

    def get_state(self, is_stopped=False):
        state = SimpleNamespace(name=self.name, number=self.room_id, capacity=None, doors=None)
        state.lines = state.zone_details = {}
        state.occupancy, state.problem = (None, "stopped") if is_stopped else (self.occupancy, None)
        return state


@pytest.fixture
def rooms():
    return [FakeRoom(1, "East", 0), FakeRoom(2, "West", 3)]


@pytest.fixture
def port(rooms):
    """The port of a running device that serves `rooms`."""
    port, stop_event = find_free_port(), threading.Event()
    config = BacnetConfig.model_validate({"address": f"127.0.0.1:{port}", "device": 1234})
    device = BacnetDevice(config, rooms)
    thread = threading.Thread(target=device.run, args=[stop_event], daemon=True)
    thread.start()
    wait_until(lambda: device.error_message is None)
    yield port
    stop_event.set()
    thread.join()


def test_added_room_gets_objects_and_a_new_revision(rooms, port):
    revision = read_property(port, "device,1234", "database-revision")
    rooms.append(FakeRoom(3, "North", 5))
    wait_until(lambda: read_property(port, "device,1234", "database-revision") != revision)
    assert read_property(port, "analog-input,3", "present-value") == 5


def test_rooms_that_swap_names_keep_their_subscriptions(rooms, port):
    async def swap_names(controller, address):
        async with controller.change_of_value(address, PEOPLE_ID) as subscription:
            assert await receive_notification(subscription) == (0, 0)
            rooms[:] = [FakeRoom(1, "West", 4), FakeRoom(2, "East", 3)]
            assert await receive_notification(subscription) == (4, 0)

    run_controller(swap_names, port)
    assert read_property(port, PEOPLE_ID, "object-name") == "West people"


def test_subscriber_of_a_removed_room_is_left_with_a_fault(rooms, port):
    async def remove_room(controller, address):
        async with controller.change_of_value(address, PEOPLE_ID) as subscription:
            assert await receive_notification(subscription) == (0, 0)
            del rooms[0]
            assert await receive_notification(subscription) == (1, 1)
            while PEOPLE_ID in await controller.read_property(
                address, "device,1234", "object-list"
            ):
                await asyncio.sleep(0.1)
            return await controller.read_property(
                address, "device,1234", "active-cov-subscriptions"
            )

    assert run_controller(remove_room, port) == []
