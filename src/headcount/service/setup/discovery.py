"""Finds ONVIF cameras on the local networks with a WS-Discovery probe."""

import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import ifaddr

from headcount.service.setup.onvif import OnvifError, parse_xml, replace_host

WS_DISCOVERY_ADDRESS = ("239.255.255.250", 3702)

_PROBE_COUNT = 2  # UDP can lose a probe or its reply
_MAX_DATAGRAM_BYTES = 65535
_MAX_CAMERA_COUNT = 2000
_PROBE_TEMPLATE = (
    '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
    'xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" '
    'xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery" '
    'xmlns:dn="http://www.onvif.org/ver10/network/wsdl"><s:Header>'
    "<a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</a:Action>"
    "<a:MessageID>{message_id}</a:MessageID>"
    "<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To></s:Header>"
    "<s:Body><d:Probe><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe></s:Body>"
    "</s:Envelope>"
)


@dataclass(frozen=True)
class DiscoveredCamera:
    host: str
    address: str  # of its ONVIF device service
    name: str
    model: str


def discover_cameras(
    destination: tuple[str, int], timeout_seconds: float = 3.0
) -> list[DiscoveredCamera]:
    """Probe `destination` from every IPv4 interface, and return the cameras that reply in time."""
    cameras: dict[str, DiscoveredCamera] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        for _ in range(_PROBE_COUNT):
            _send_probes(udp_socket, destination)
            for datagram, host in _receive_datagrams(udp_socket, timeout_seconds / _PROBE_COUNT):
                if len(cameras) < _MAX_CAMERA_COUNT:
                    cameras |= {camera.address: camera for camera in _parse_reply(datagram, host)}
    return sorted(cameras.values(), key=lambda camera: IPv4Address(camera.host))


def _send_probes(udp_socket: socket.socket, destination: tuple[str, int]) -> None:
    """Cameras often have their own network, which the default route does not reach."""
    probe = _PROBE_TEMPLATE.format(message_id=uuid.uuid4().urn).encode()
    interfaces = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
    for interface in (address for address in interfaces if isinstance(address, str)):  # IPv4
        with suppress(OSError):  # the interface is down, or does not support multicast
            packed_address = socket.inet_aton(interface)
            udp_socket.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, packed_address)
            udp_socket.sendto(probe, destination)


def _receive_datagrams(
    udp_socket: socket.socket, timeout_seconds: float
) -> Iterator[tuple[bytes, str]]:
    deadline = time.monotonic() + timeout_seconds
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        udp_socket.settimeout(remaining_seconds)
        with suppress(TimeoutError, ConnectionError):
            datagram, (host, _) = udp_socket.recvfrom(_MAX_DATAGRAM_BYTES)
            yield datagram, host


def _parse_reply(datagram: bytes, host: str) -> Iterator[DiscoveredCamera]:
    """Ignore malformed replies, and those of printers and PCs, which use the same protocol."""
    with suppress(OnvifError):
        for match in parse_xml(datagram).iterfind(".//{*}ProbeMatch"):
            urls = match.findtext("{*}XAddrs", "").split()
            if urls and "NetworkVideoTransmitter" in match.findtext("{*}Types", ""):
                # A camera may advertise a stale address; the reply's sender is reachable.
                address = replace_host(urls[0], host, ("http", "https"))
                yield DiscoveredCamera(
                    host, address, _get_scope(match, "name"), _get_scope(match, "hardware")
                )


def _get_scope(match: Element, category: str) -> str:
    prefix = f"onvif://www.onvif.org/{category}/"
    scopes = match.findtext("{*}Scopes", "").split()
    return next(
        (unquote(scope.removeprefix(prefix)) for scope in scopes if scope.startswith(prefix)), ""
    )
