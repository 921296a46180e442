"""The BACnet/IP device that serves the rooms."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from bacpypes3.basetypes import HostNPort, IPMode
from bacpypes3.local.networkport import NetworkPortObject
from bacpypes3.pdu import IPv4Address

from headcount import __version__
from headcount.service.config.schema import BacnetConfig
from headcount.service.integrations.bacnet_objects import RoomObjects
from headcount.service.integrations.bacnet_stack import (
    ConformingDeviceObject,
    ReadOnlyApplication,
    bind_exclusive_socket,
)
from headcount.service.integrations.status import DeliveryStatus
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom

logger = logging.getLogger(__name__)

_BIND_RETRY_SECONDS = 1.0
_STARTUP_TIMEOUT_SECONDS = 2.0
_SHUTDOWN_FLUSH_SECONDS = 0.5
_REGISTRATION_TTL_SECONDS = 30
_REGISTRATION_RETRY_SECONDS = 10.0
_REGISTERED, _REGISTRATION_PENDING = 0, -1  # values of BACpypes3's bbmdRegistrationStatus


class BacnetDevice(DeliveryStatus):
    """Healthy while it alone holds its UDP port and, with a BBMD, is registered there."""

    name = "bacnet"

    def __init__(self, config: BacnetConfig, rooms: Sequence[LiveRoom]) -> None:
        super().__init__()
        self._config = config
        self._rooms = rooms
        self._next_registration_time = 0.0

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            try:
                unicast_socket = bind_exclusive_socket(self._config.address)
            except OSError as error:
                self.report_status(f"cannot listen on {self._config.address}: {error.strerror}")
                stop_event.wait(_BIND_RETRY_SECONDS)
            else:
                with unicast_socket:
                    asyncio.run(self._serve_requests(unicast_socket, stop_event))

    async def _serve_requests(
        self, unicast_socket: socket.socket, stop_event: threading.Event
    ) -> None:
        loop = asyncio.get_running_loop()
        # A subscriber that has stopped answering raises in a callback, and is no fault of ours.
        loop.set_exception_handler(lambda _, context: logger.debug("%s", context))
        application = ReadOnlyApplication.from_object_list([self._create_device_object()])
        room_objects = RoomObjects(application)
        await room_objects.set_rooms(self._rooms)
        link_layer = application.attach_network_port(self._create_network_port(), unicast_socket)
        startup_deadline = loop.time() + _STARTUP_TIMEOUT_SECONDS
        with closing(application):
            while not stop_event.is_set():
                await room_objects.set_rooms(self._rooms)
                room_objects.update_values()
                self._renew_registration(link_layer)
                error_message = self._find_link_error(link_layer)
                if self.error_message and not error_message:
                    application.i_am()
                is_connecting = bool(error_message) and loop.time() < startup_deadline
                self.report_status(error_message, is_connecting=is_connecting)
                await asyncio.sleep(POLL_INTERVAL_SECONDS)
            room_objects.update_values(is_stopped=True)  # subscribers keep their last value
            await asyncio.sleep(_SHUTDOWN_FLUSH_SECONDS)

    def _create_device_object(self) -> Any:
        config = self._config
        return ConformingDeviceObject(
            objectIdentifier=("device", config.device_instance),
            objectName=config.device_name or f"headcount {config.device_instance}",
            modelName="headcount",
            firmwareRevision=__version__,
            applicationSoftwareVersion=__version__,
        )

    def _create_network_port(self) -> Any:
        port = NetworkPortObject(
            self._config.address, objectIdentifier=("network-port", 1), objectName="BACnet/IP"
        )
        if self._config.bbmd_address:
            port.bacnetIPMode = IPMode.foreign
            port.fdBBMDAddress = HostNPort(self._config.bbmd_address)
            port.fdSubscriptionLifetime = _REGISTRATION_TTL_SECONDS
        return port

    def _renew_registration(self, link_layer: Any) -> None:
        """Register with the BBMD. BACpypes3 does not retry a refused or expired registration."""
        if (
            self._config.bbmd_address
            and link_layer.bbmdRegistrationStatus not in (_REGISTERED, _REGISTRATION_PENDING)
            and time.monotonic() > self._next_registration_time
        ):
            self._next_registration_time = time.monotonic() + _REGISTRATION_RETRY_SECONDS
            link_layer.unregister()
            link_layer.register(IPv4Address(self._config.bbmd_address), _REGISTRATION_TTL_SECONDS)

    def _find_link_error(self, link_layer: Any) -> str | None:
        server = link_layer.server
        if server.local_transport is None:
            return f"not yet listening on {self._config.address}"
        # BACpypes3 retries this socket silently, and sends nothing until it is bound.
        if server.broadcast_address and server.broadcast_transport is None:
            host, port = server.broadcast_address
            return f"cannot listen for broadcasts on {host}:{port}; check the subnet in `address`"
        if self._config.bbmd_address and link_layer.bbmdRegistrationStatus != _REGISTERED:
            return f"not registered with the BBMD at {self._config.bbmd_address}"
        return None
