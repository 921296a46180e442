"""Synchronization of a broker's retained messages, with confirmation of each delivery.

An MQTT 3.1.1 broker acknowledges a message that its ACL discards. The only confirmation that
every broker gives is the echo: the message arrives on the publisher's own subscription.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from headcount.service.integrations.home_assistant import REPUBLISH_SECONDS, is_discovery_topic

ECHO_TIMEOUT_SECONDS = 5.0
# Home Assistant logs a template error for each entity whose state topic is cleared, so the
# entities are removed this long before their states.
STATE_DELETION_DELAY_SECONDS = 2.0


class _UnconfirmedMessage(NamedTuple):
    payload: str
    deadline: float


class RetainedMessages:
    """What one connection has published and the broker has echoed. Times are monotonic seconds."""

    def __init__(self, publish: Callable[[str, str], object]) -> None:
        self.is_delivery_confirmed = False  # all messages have been echoed at least once
        self._publish = publish
        self._payloads: dict[str, str] = {}
        self._unconfirmed: dict[str, _UnconfirmedMessage] = {}
        self._stale_topics: set[str] = set()
        self._is_resend_requested = False
        self._republish_time = self._retry_time = self._state_deletion_time = 0.0

    def find_overdue_topic(self, now: float) -> str | None:
        """Return the first topic whose echo has timed out."""
        topics = (topic for topic, message in self._unconfirmed.items() if now > message.deadline)
        return next(topics, None)

    def record_echo(self, topic: str) -> None:
        if self._unconfirmed.pop(topic, None) and not self._unconfirmed:
            self.is_delivery_confirmed = True

    def record_existing_topic(self, topic: str, now: float) -> None:
        """Note a retained message on the broker. It is deleted unless `synchronize` is given it."""
        self._stale_topics.add(topic)
        self._state_deletion_time = now + STATE_DELETION_DELAY_SECONDS

    def request_resend(self) -> None:
        """Make the next `synchronize` publish every message, changed or not."""
        self._is_resend_requested = True

    def synchronize(self, payloads: Mapping[str, str], now: float) -> None:
        """Publish, in order, those `payloads` by topic that are due, and delete other topics."""
        for topic in self._payloads.keys() - payloads.keys():
            self.record_existing_topic(topic, now)
        self._stale_topics -= payloads.keys()
        self._delete_stale_topics(now)
        if is_republish_due := now >= self._republish_time:
            self._republish_time = now + REPUBLISH_SECONDS
        for topic, payload in payloads.items():
            is_expiring = is_republish_due and not is_discovery_topic(topic)
            if self._is_resend_requested or is_expiring or self._payloads.get(topic) != payload:
                self._send_message(topic, payload, now)
        self._payloads, self._is_resend_requested = dict(payloads), False
        self._retry_overdue_messages(now)

    def _delete_stale_topics(self, now: float) -> None:
        for topic in sorted(self._stale_topics):
            if is_discovery_topic(topic) or now >= self._state_deletion_time:
                self._stale_topics.remove(topic)
                self._send_message(topic, "", now)

    def _retry_overdue_messages(self, now: float) -> None:
        if now >= self._retry_time and self.find_overdue_topic(now):
            self._retry_time = now + ECHO_TIMEOUT_SECONDS
            for topic, message in self._unconfirmed.items():
                self._publish(topic, message.payload)

    def _send_message(self, topic: str, payload: str, now: float) -> None:
        # A topic keeps its deadline until an echo, or frequent changes would hide a failure.
        previous_message = self._unconfirmed.get(topic)
        deadline = previous_message.deadline if previous_message else now + ECHO_TIMEOUT_SECONDS
        self._unconfirmed[topic] = _UnconfirmedMessage(payload, deadline)
        self._publish(topic, payload)
