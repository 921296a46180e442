"""A BACnet/IP client, as a building controller would be."""

import asyncio
from contextlib import closing

from bacpypes3.app import Application
from bacpypes3.local.device import DeviceObject
from bacpypes3.local.networkport import NetworkPortObject
from bacpypes3.pdu import Address

from test_support.cameras import find_free_port

TIMEOUT_SECONDS = 60


def run_controller(scenario, device_port):
    """Return the result of `await scenario(controller, device_address)` against a local device."""

    async def run_scenario():
        port = NetworkPortObject(
            f"127.0.0.1:{find_free_port()}", objectIdentifier=("network-port", 1), objectName="port"
        )
        device = DeviceObject(objectIdentifier=("device", 9), objectName="controller")
        with closing(Application.from_object_list([device, port])) as controller:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await scenario(controller, Address(f"127.0.0.1:{device_port}"))

    return asyncio.run(run_scenario())


def read_property(device_port, object_identifier, property_name):
    return run_controller(
        lambda controller, address: controller.read_property(
            address, object_identifier, property_name
        ),
        device_port,
    )


async def receive_notification(subscription):
    """Return the next change-of-value notification's present value and fault flag."""
    _, present_value = await subscription.get_value()
    _, status_flags = await subscription.get_value()
    return present_value, status_flags[1]
