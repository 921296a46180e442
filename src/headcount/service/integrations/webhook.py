"""Sends an HTTP request whenever a room or zone becomes full, or stops being full."""

import json
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit, urlunsplit

from headcount import __version__
from headcount.service.config.schema import WebhookConfig
from headcount.service.integrations.status import DeliveryStatus
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom
from headcount.service.state_types import RoomState

_TIMEOUT_SECONDS = 5.0
RETRY_SECONDS = 5.0


@dataclass(frozen=True)
class CapacityMessage:
    room: str
    number: int
    zone: str | None
    full: bool
    occupancy: int | None
    capacity: int | None


class WebhookNotifier(DeliveryStatus):
    """Sends each known state that differs from the last one that the receiver accepted.

    Failed requests are not queued: a receiver that recovers gets the present state.
    """

    name = "webhook"

    def __init__(self, config: WebhookConfig, rooms: Sequence[LiveRoom]) -> None:
        super().__init__()
        self._config, self._rooms = config, rooms
        self._delivered_states: dict[tuple[int, str | None], bool] = {}
        self.report_status(None)

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(RETRY_SECONDS if self.error_message else POLL_INTERVAL_SECONDS):
            error_message = None
            for message in (
                room_message
                for room in self._rooms
                for room_message in _list_messages(room.get_state())
            ):
                key = message.number, message.zone
                if self._delivered_states.get(key) == message.full or stop_event.is_set():
                    continue
                if request_error := self._post_message(message):
                    error_message = request_error
                    self._delivered_states.pop(key, None)  # it may have arrived before a timeout
                else:
                    self._delivered_states[key] = message.full
            self.report_status(error_message)

    def _post_message(self, message: CapacityMessage) -> str | None:
        """Return why the request failed. `http.client` follows no redirect and uses no proxy."""
        config, url = self._config, urlsplit(self._config.url)
        headers = {"Content-Type": "application/json", "User-Agent": f"headcount/{__version__}"}
        if config.token:
            headers["Authorization"] = f"Bearer {config.token}"
        body = json.dumps(asdict(message) | {"time": round(time.time(), 2)})
        path = urlunsplit(("", "", url.path or "/", url.query, ""))
        connection = HTTPConnection(url.netloc, timeout=_TIMEOUT_SECONDS)
        if url.scheme == "https":
            context = ssl.create_default_context(cafile=config.ca_file)
            connection = HTTPSConnection(url.netloc, timeout=_TIMEOUT_SECONDS, context=context)
        try:
            with closing(connection):
                connection.request("POST", path, body, headers)
                status = connection.getresponse().status
        except (OSError, HTTPException) as error:  # a response's text may repeat the secret URL
            cause = getattr(error, "strerror", None) or type(error).__name__
            return f"the request failed: {cause}"
        return None if 200 <= status < 300 else f"expected a 2xx status, got {status}"


def _list_messages(state: RoomState) -> Iterator[CapacityMessage]:
    name, number = state.name, state.number
    if state.full is not None:
        yield CapacityMessage(name, number, None, state.full, state.occupancy, state.capacity)
    for zone, details in state.zone_details.items():
        if details.full is not None:
            occupancy = state.zones[zone]
            yield CapacityMessage(name, number, zone, details.full, occupancy, details.capacity)
