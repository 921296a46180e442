import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.analytics.ventilation import Ventilation
from headcount.service.storage.database import Database
from headcount.service.storage.usage import compute_usage_statistics
from test_support.history import insert_readings, make_room_config, register_configs

PERIODS = st.lists(
    st.tuples(st.integers(1, 60), st.none() | st.integers(0, 9)), min_size=1, max_size=60
)


@settings(max_examples=20)
@given(PERIODS)
def test_statistics_match_a_per_second_count(tmp_path_factory, periods):
    durations, occupancies = zip(*periods, strict=True)
    known_counts = [
        count for seconds, count in periods if count is not None for _ in range(seconds)
    ]
    timestamps = time.time() // 1 - 3600 + np.cumsum([0, *durations])
    with closing(Database(tmp_path_factory.mktemp("data"))) as database:
        register_configs(database, make_room_config("A", 1))
        insert_readings(database, zip(timestamps, [*occupancies, None], strict=True))
        for days in (0.05, 7):  # computed from the changes, and from the rollups
            usage = compute_usage_statistics(database, 1, days, None, Ventilation(2, 5, 10))
            assert usage.total.known_seconds == len(known_counts)
            assert usage.total.peak == max(known_counts, default=None)
            assert sum(step.known_seconds for step in usage.series) == len(known_counts)
            if known_counts:
                occupied_fraction = np.mean(np.sign(known_counts))
                saved_liters = sum(2 * (10 - count) for count in known_counts)
                assert usage.total.mean == pytest.approx(np.mean(known_counts), abs=1e-3)
                assert usage.total.occupied_share == pytest.approx(occupied_fraction, abs=1e-3)
                assert usage.air_saved_m3 == pytest.approx(saved_liters / 1000)


@pytest.mark.parametrize("timezone", [ZoneInfo("Asia/Kathmandu"), ZoneInfo("America/New_York")])
def test_hours_and_weekdays_use_the_site_timezone(database, timezone):
    date = datetime.fromtimestamp(time.time() - 170 * 86_400, timezone)
    start_time = date.replace(hour=9, minute=0, second=1).timestamp()
    insert_readings(database, [(start_time + seconds, 4) for seconds in range(0, 3590, 30)])
    usage = compute_usage_statistics(database, 1, 365, timezone, None)
    assert [hour.mean for hour in usage.hours] == [None] * 9 + [4] + [None] * 14
    assert usage.weekdays[date.weekday()].peak == usage.week[24 * date.weekday() + 9].peak == 4
