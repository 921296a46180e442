import pytest

from headcount.service.capacity import RELEASE_SECONDS, CapacityLatch


def list_states(occupancies, capacity, margin=0.1):
    latch, states = CapacityLatch(), []
    for occupancy in occupancies:
        states.append(latch.is_full(occupancy, capacity, margin))
        latch.update_state(occupancy, capacity, margin)
    return states


@pytest.mark.parametrize(
    ("occupancies", "capacity", "expected_states"),
    [
        ([29, 30, 29, 31, 27, 26, 29], 30, [False, True, True, True, True, False, False]),
        ([30, None, 29], 30, [True, None, True]),
        ([1, 0], 1, [True, False]),
        ([5], None, [None]),
    ],
)
def test_full_state_has_hysteresis(occupancies, capacity, expected_states):
    assert list_states(occupancies, capacity) == expected_states


def test_zero_margin_disables_the_hysteresis():
    assert list_states([30, 29], 30, margin=0) == [True, False]


def test_full_state_ends_after_a_minute_below_capacity(monkeypatch):
    latch = CapacityLatch()
    monkeypatch.setattr("time.monotonic", lambda: 0)
    latch.update_state(30, 30, 0.1)
    monkeypatch.setattr("time.monotonic", lambda: RELEASE_SECONDS)
    assert latch.is_full(29, 30, 0.1) is False
