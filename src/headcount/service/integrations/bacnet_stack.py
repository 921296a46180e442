"""A read-only BACnet/IP stack: BACpypes3, with its deviations from the standard corrected.

Only this module uses BACpypes3's private attributes, which is why that package is pinned.
"""

import asyncio
import math
import socket
from typing import Any

from bacpypes3.app import Application
from bacpypes3.basetypes import (
    COVSubscription,
    DeviceAddress,
    ListOfCOVSubscription,
    ObjectPropertyReference,
    ObjectTypesSupported,
    Recipient,
    RecipientProcess,
    ServicesSupported,
)
from bacpypes3.comm import bind
from bacpypes3.errors import ExecutionError
from bacpypes3.ipv4 import IPv4DatagramServer
from bacpypes3.ipv4.bvll import BVLLCodec
from bacpypes3.ipv4.service import BIPForeign, BIPNormal, UDPMultiplexer
from bacpypes3.local.device import DeviceObject
from bacpypes3.pdu import IPv4Address

_OBJECT_TYPES = ["analog-input", "analog-value", "binary-input", "device", "network-port"]
_SERVICES = [
    *("read-property", "read-property-multiple", "write-property", "subscribe-cov"),
    *("who-is", "i-am", "who-has", "i-have"),
]


def bind_exclusive_socket(address: str) -> socket.socket:
    """Bind a UDP socket without SO_REUSEPORT, so that a port conflict raises OSError."""
    udp_socket = socket.socket(type=socket.SOCK_DGRAM)
    try:
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp_socket.bind(IPv4Address(address).addrTuple)
    except OSError:
        udp_socket.close()
        raise
    return udp_socket


def set_reliability(bacnet_object: Any, reliability: int) -> None:
    """BACpypes3 derives the status flags from `reliability`, but notifies no subscriber of them."""
    if bacnet_object.reliability != reliability:
        previous_flags = bacnet_object.statusFlags
        bacnet_object.reliability = reliability
        for notify_monitor in bacnet_object._property_monitors["statusFlags"]:
            notify_monitor(previous_flags, bacnet_object.statusFlags)


class _ExclusiveDatagramServer(IPv4DatagramServer):  # type: ignore[misc]
    """Uses a given unicast socket. The broadcast socket stays shared with other devices."""

    def __init__(self, address: IPv4Address, unicast_socket: socket.socket) -> None:
        self._unicast_socket = unicast_socket
        super().__init__(address)

    async def retrying_create_datagram_endpoint(
        self, loop: asyncio.AbstractEventLoop, address: tuple[str, int], bind_socket: None = None
    ) -> Any:
        unicast_socket = self._unicast_socket if address == self.local_address else None
        return await super().retrying_create_datagram_endpoint(loop, address, unicast_socket)


class ConformingDeviceObject(DeviceObject):  # type: ignore[misc]
    """Reports its object types, for which BACpypes3 returns an empty set."""

    @property
    def protocolObjectTypesSupported(self) -> Any:
        return ObjectTypesSupported(_OBJECT_TYPES)


class ReadOnlyApplication(Application):  # type: ignore[misc]
    """BACnet/IP has no authentication, so any write would let anyone set a count."""

    # A request without a handler is rejected as an unrecognized service.
    do_WritePropertyMultipleRequest = do_ReadRangeRequest = None
    do_ConfirmedCOVNotificationRequest = do_UnconfirmedCOVNotificationRequest = None

    async def do_WritePropertyRequest(self, apdu: object) -> None:
        raise ExecutionError(errorClass="property", errorCode="writeAccessDenied")

    async def do_SubscribeCOVRequest(self, apdu: Any) -> None:
        """An omitted lifetime means an indefinite subscription, which BACpypes3 writes as 0."""
        is_cancellation = apdu.issueConfirmedNotifications is None
        if apdu.lifetime is None and not is_cancellation:
            apdu.lifetime = 0
        await super().do_SubscribeCOVRequest(apdu)

    def get_services_supported(self) -> Any:
        """BACpypes3 sets the bits of unconfirmed services by their confirmed namesakes' numbers."""
        return ServicesSupported(_SERVICES)

    def get_active_cov_subscriptions(self) -> Any:
        """Return the device's `active-cov-subscriptions`, which BACpypes3 leaves empty."""
        return ListOfCOVSubscription(
            [
                _describe_subscription(subscription)
                for detection in self._cov_detections.values()
                for subscription in detection.cov_subscriptions
            ]
        )

    def cancel_subscriptions(self, bacnet_object: Any) -> None:
        if detection := self._cov_detections.get(bacnet_object.objectIdentifier):
            for subscription in list(detection.cov_subscriptions):
                self.cancel_subscription(subscription)

    def attach_network_port(self, port: Any, unicast_socket: socket.socket) -> Any:
        """Add `port` on `unicast_socket`, and return its link layer.

        `add_object` would bind with SO_REUSEPORT, and share requests with any other process.
        """
        link_layer = BIPForeign() if port.fdBBMDAddress else BIPNormal()
        link_layer.server = _ExclusiveDatagramServer(port.address, unicast_socket)
        link_layer.close = link_layer.server.close
        multiplexer = UDPMultiplexer()
        bind(link_layer, BVLLCodec(), multiplexer.annexJ)
        bind(multiplexer, link_layer.server)
        self.nsap.bind(link_layer, address=port.address)
        self.link_layers[port.objectIdentifier] = link_layer
        self.objectName[port.objectName] = self.objectIdentifier[port.objectIdentifier] = port
        port._app = self
        return link_layer


def _describe_subscription(subscription: Any) -> Any:
    seconds_remaining = 0  # indefinite
    if expiry_timer := subscription.cancel_handle:
        seconds_remaining = max(
            1, math.ceil(expiry_timer.when() - asyncio.get_running_loop().time())
        )
    return COVSubscription(
        recipient=RecipientProcess(
            recipient=Recipient(address=DeviceAddress(subscription.client_addr)),
            processIdentifier=subscription.proc_id,
        ),
        monitoredPropertyReference=ObjectPropertyReference(
            objectIdentifier=subscription.obj_id, propertyIdentifier="present-value"
        ),
        issueConfirmedNotifications=bool(subscription.confirmed),
        timeRemaining=seconds_remaining,
    )
