from datetime import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headcount.service.door_count import Coverage, DoorCount, find_last_daily_time
from test_support.doors import TIMEZONE, parse_local_time


@given(st.lists(st.sampled_from(["in", "out"])))
def test_occupancy_is_the_imbalance_plus_the_unmatched_exits(directions):
    count = DoorCount(0, 0, occupancy=0).add_crossings(directions)
    assert count.imbalance == directions.count("in") - directions.count("out")
    assert count.occupancy == count.imbalance + count.unmatched_exits >= 0


@pytest.mark.parametrize("date", ["2027-03-27", "2027-10-30"])
@pytest.mark.parametrize("reset_time", [time(0), time(2, 30), time(3)])
def test_one_reset_per_day_across_a_daylight_saving_change(date, reset_time):
    noon = int(parse_local_time(f"{date}T12:00"))
    timestamps = range(noon, noon + 2 * 86_400, 600)
    reset_times = [find_last_daily_time(now, reset_time, TIMEZONE) for now in timestamps]
    assert reset_times == sorted(reset_times)
    assert len(set(reset_times)) == 3


@pytest.mark.parametrize(
    ("now", "coverage", "expected_occupancy"),
    [
        (104, None, 7),
        (106, None, None),
        (200, Coverage(0, 200), 7),  # a late poll
        (200, Coverage(104, 200), 7),
        (200, Coverage(106, 200), None),  # a gap between two polls
        (50, Coverage(49, 50), None),  # a restart with the clock set back
    ],
)
def test_gap_above_the_limit_makes_the_occupancy_unknown(now, coverage, expected_occupancy):
    count = DoorCount(100, 100, occupancy=7).apply_coverage(now, coverage, max_gap_seconds=5)
    assert count.occupancy == expected_occupancy
