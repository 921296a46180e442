import pytest

from headcount.service.integrations.home_assistant import REPUBLISH_SECONDS
from headcount.service.integrations.retained_messages import (
    ECHO_TIMEOUT_SECONDS,
    STATE_DELETION_DELAY_SECONDS,
    RetainedMessages,
)

PAYLOADS = {"people/config": "{}", "room/state": "2"}


@pytest.fixture
def published():
    return []


@pytest.fixture
def messages(published):
    """A connection that has published `PAYLOADS` at time 0, with no echo yet."""
    messages = RetainedMessages(lambda topic, payload: published.append((topic, payload)))
    messages.synchronize(PAYLOADS, now=0)
    assert published == list(PAYLOADS.items())
    published.clear()
    return messages


@pytest.fixture
def confirmed_messages(messages):
    for topic in PAYLOADS:
        messages.record_echo(topic)
    return messages


def test_delivery_is_confirmed_by_the_last_echo(messages):
    messages.record_echo("room/state")
    assert not messages.is_delivery_confirmed
    messages.record_echo("people/config")
    assert messages.is_delivery_confirmed


def test_frequent_changes_do_not_postpone_the_timeout(confirmed_messages):
    for now in range(1, 7):
        confirmed_messages.synchronize(PAYLOADS | {"room/state": f"changed at {now}"}, now)
    assert confirmed_messages.find_overdue_topic(1 + ECHO_TIMEOUT_SECONDS) is None
    assert confirmed_messages.find_overdue_topic(1.1 + ECHO_TIMEOUT_SECONDS) == "room/state"


def test_overdue_message_is_retried_once_per_timeout(messages, published):
    messages.record_echo("room/state")
    for delay in (1, 2, 3):
        messages.synchronize(PAYLOADS, ECHO_TIMEOUT_SECONDS + delay)
    assert published == [("people/config", "{}")]


def test_unchanged_state_is_republished_before_it_expires(confirmed_messages, published):
    confirmed_messages.synchronize(PAYLOADS, REPUBLISH_SECONDS - 1)
    assert published == []
    confirmed_messages.synchronize(PAYLOADS, REPUBLISH_SECONDS)
    assert published == [("room/state", "2")]


def test_removed_state_is_deleted_after_its_entity(confirmed_messages, published):
    confirmed_messages.synchronize({}, 1)
    assert published == [("people/config", "")]
    confirmed_messages.synchronize({}, 1 + STATE_DELETION_DELAY_SECONDS)
    assert published[1:] == [("room/state", "")]


def test_state_that_returns_during_the_delay_is_not_deleted(confirmed_messages, published):
    confirmed_messages.synchronize({}, 1)
    confirmed_messages.synchronize(PAYLOADS, 2)
    confirmed_messages.synchronize(PAYLOADS, 2 + STATE_DELETION_DELAY_SECONDS)
    assert published[1:] == list(PAYLOADS.items())
