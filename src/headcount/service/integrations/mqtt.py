"""The MQTT client that publishes the rooms' state."""

import logging
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from headcount.service.config.schema import MqttConfig
from headcount.service.integrations.home_assistant import TopicLayout
from headcount.service.integrations.retained_messages import RetainedMessages
from headcount.service.integrations.status import DeliveryStatus
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom
from headcount.service.state_types import RoomState

logger = logging.getLogger(__name__)

_DEFAULT_PORT, _DEFAULT_TLS_PORT = 1883, 8883
_KEEPALIVE_SECONDS = 10
_MAX_RECONNECT_DELAY_SECONDS = 4
_SHUTDOWN_FLUSH_SECONDS = 2


class MqttPublisher(DeliveryStatus):
    """Publishes retained messages, and is healthy while the broker echoes all of them."""

    name = "mqtt"

    def __init__(
        self, config: MqttConfig, installation_name: str, rooms: Sequence[LiveRoom]
    ) -> None:
        super().__init__()
        self._rooms = rooms
        self._topics = TopicLayout(config, installation_name)
        self._host = config.host
        self._port = config.port or (_DEFAULT_TLS_PORT if config.use_tls else _DEFAULT_PORT)
        self._room_states: list[tuple[bool, RoomState]] | None = None
        self._payloads: dict[str, str] = {}
        # Paho calls back on its own thread. The lock guards `_messages` and the status.
        self._lock = threading.Lock()
        self._messages: RetainedMessages | None = None  # None while disconnected
        self._is_disconnect_expected = False

        self._client = client = Client(CallbackAPIVersion.VERSION2, self._topics.node_id)
        if config.username:
            client.username_pw_set(config.username, config.password)
        if config.use_tls:
            client.tls_set(str(config.ca_file) if config.ca_file else None)
        client.will_set(self._topics.status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _MAX_RECONNECT_DELAY_SECONDS)
        client.on_connect = self._handle_connect
        client.on_connect_fail = self._handle_connect_failure
        client.on_disconnect = self._handle_disconnect
        client.on_message = self._handle_message

    def run(self, stop_event: threading.Event) -> None:
        self.report_status("waiting for the broker to accept the connection", is_connecting=True)
        self._client.connect_async(self._host, self._port, _KEEPALIVE_SECONDS)
        self._client.loop_start()
        try:
            while not stop_event.wait(POLL_INTERVAL_SECONDS):
                self._update_payloads()
                with self._lock:
                    if self._messages:
                        self._synchronize_messages(self._messages)
        finally:
            with self._lock:
                self._messages, self._is_disconnect_expected = None, True
            # A clean disconnect discards the will.
            self._publish_offline_state()
            self._client.disconnect()
            self._client.loop_stop()

    def _update_payloads(self) -> None:
        # `is_starting` is read first, so that a starting room's state is never marked as started.
        room_states = [
            (room.is_starting, room.get_state().drop_volatile_fields()) for room in self._rooms
        ]
        if room_states != self._room_states:
            self._room_states, self._payloads = room_states, {}
            for is_starting, state in room_states:
                self._payloads.update(self._topics.build_messages(state, is_starting))
            # Last, so that a subscriber never sees `online` with an earlier run's state.
            self._payloads[self._topics.status_topic] = "online"

    def _synchronize_messages(self, messages: RetainedMessages) -> None:
        now = time.monotonic()
        messages.synchronize(self._payloads, now)
        if topic := messages.find_overdue_topic(now):
            self.report_status(_format_unconfirmed_error(topic))
        elif messages.is_delivery_confirmed:
            self.report_status(None)

    def _publish_offline_state(self) -> None:
        """Publish `offline` first, or the stopped rooms would raise the camera problem alarm."""
        status_topic = self._topics.status_topic
        self._client.publish(status_topic, "offline", retain=True)
        for room in self._rooms:
            state = room.get_state(is_stopped=True)
            for topic, payload in self._topics.build_messages(state, is_starting=False):
                self._client.publish(topic, payload, retain=True)
        # Closing with unread echoes resets the connection, and the broker then drops what it has
        # not read. This message's acknowledgment shows that it has read everything.
        message_info = self._client.publish(status_topic, "offline", qos=1, retain=True)
        with suppress(RuntimeError):  # not connected
            message_info.wait_for_publish(_SHUTDOWN_FLUSH_SECONDS)

    def _handle_connect(
        self, client: Client, user_data: None, flags: object, reason: ReasonCode, properties: object
    ) -> None:
        with self._lock:
            if reason.is_failure:
                self.report_status(f"the broker refused the connection: {reason}")
                self._is_disconnect_expected = True
                return
            logger.info("Connected to the MQTT broker")
            topic_filters = [self._topics.birth_topic, *self._topics.topic_filters]
            client.subscribe([(topic_filter, 0) for topic_filter in topic_filters])
            self._messages = RetainedMessages(partial(client.publish, retain=True))
            error_message = _format_unconfirmed_error(self._topics.status_topic)
            self.report_status(error_message, is_connecting=True)

    def _handle_connect_failure(self, client: Client, user_data: None) -> None:
        # Paho calls this inside its `except` block, and does not pass the exception.
        with self._lock:
            self.report_status(f"cannot connect to the broker: {sys.exception()}")

    def _handle_disconnect(
        self, client: Client, user_data: None, flags: object, reason: ReasonCode, properties: object
    ) -> None:
        with self._lock:
            if not self._is_disconnect_expected:
                self.report_status("the connection to the broker was closed or timed out")
            self._messages, self._is_disconnect_expected = None, False

    def _handle_message(self, client: Client, user_data: None, message: MQTTMessage) -> None:
        with self._lock:
            if not self._messages:
                return
            if message.topic == self._topics.birth_topic:
                if message.payload == b"online":
                    self._messages.request_resend()
            elif message.retain:  # set only on messages stored before the subscription
                self._messages.record_existing_topic(message.topic, time.monotonic())
            else:
                self._messages.record_echo(message.topic)


def _format_unconfirmed_error(topic: str) -> str:
    return (
        f"the broker has not confirmed delivery to {topic}; its ACL must allow this client to "
        "publish and subscribe to that topic"
    )
