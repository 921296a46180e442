import math
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from headcount.service.storage.database import Database
from headcount.service.storage.intervals import (
    IntervalTotals,
    SeriesKey,
    add_interval_totals,
    load_series,
)
from headcount.service.storage.recorder import Recorder
from headcount.service.storage.spot_checks import insert_spot_check, load_spot_checks
from headcount.service.storage.stay_histogram import compute_bin_index
from headcount.service.storage.timeline import Timeline
from headcount.service.storage.totals import compute_totals_statistics
from test_support.doors import TIMEZONE, parse_local_time
from test_support.history import read_changes
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

DOOR, QUEUE = SeriesKey("line", "door"), SeriesKey("zone", "Queue")
NOW, DAY = 1_800_000_000, 86_400


def add_totals(database, key, totals_by_start):
    with database.open_transaction() as connection:
        for start_time, totals in totals_by_start:
            add_interval_totals(connection, 1, key, start_time, totals)


@pytest.mark.parametrize("timezone_name", ["Europe/Oslo", "Asia/Kathmandu", "Australia/Lord_Howe"])
@pytest.mark.parametrize("date", ["2027-03-26", "2027-04-02", "2027-10-29"])
def test_days_and_hours_follow_local_time(database, timezone_name, date):
    timezone, first_start = ZoneInfo(timezone_name), int(parse_local_time(date))
    starts = range(first_start, first_start + 4 * DAY, 900)
    add_totals(
        database,
        DOOR,
        [(start_time, IntervalTotals(known_seconds=900, in_count=1)) for start_time in starts],
    )
    timeline = Timeline(starts[0], starts[-1], DAY, timezone)
    line = compute_totals_statistics(database, 1, timeline).lines["door"]
    local_times = [datetime.fromtimestamp(start, timezone) for start in starts]
    expected_days = Counter(local_time.date() for local_time in local_times)
    assert [day["in"] for day in line.series] == list(expected_days.values())
    hours = {hour: summary["in"] for hour, summary in enumerate(line.hours)}
    assert hours == Counter(local_time.hour for local_time in local_times)


def test_step_without_a_row_is_null_and_one_without_a_crossing_is_zero(database):
    add_totals(database, DOOR, [(NOW, IntervalTotals(known_seconds=900))])
    timeline = Timeline(NOW, NOW + 1000, 900, TIMEZONE)
    series = compute_totals_statistics(database, 1, timeline).lines["door"].series
    assert [step["in"] for step in series] == [0, None]


def test_stored_quantiles_match_those_of_the_stays(database):
    durations = 1 + np.random.default_rng(0).lognormal(4, 1, 300)
    additions = [
        (
            NOW + 900 * (index % 7),
            IntervalTotals(
                stay_seconds=start_time, stay_counts_by_bin=Counter([compute_bin_index(start_time)])
            ),
        )
        for index, start_time in enumerate(durations.tolist())
    ]
    add_totals(database, QUEUE, additions)
    timeline = Timeline(NOW, NOW + DAY, 3600, TIMEZONE)
    total = compute_totals_statistics(database, 1, timeline).zones["Queue"].total
    expected_quantiles = np.quantile(durations, [0.5, 0.9], method="inverted_cdf")
    assert [total.median_stay_s, total.p90_stay_s] == pytest.approx(expected_quantiles, rel=0.025)
    assert (total.stays, total.mean_stay_s) == (300, pytest.approx(durations.mean(), abs=0.05))


def test_retention_deletes_intervals_and_checks_but_lowers_no_running_total(database):
    add_totals(
        database,
        DOOR,
        [(NOW + timestamp, IntervalTotals(in_count=1)) for timestamp in (0, 2 * DAY)],
    )
    add_totals(database, QUEUE, [(NOW, IntervalTotals(known_seconds=900))])
    with database.open_transaction() as connection:
        insert_spot_check(connection, 1, NOW, 3, 3)
    recorder = Recorder(database, [], history_days=1)
    for elapsed in (0, 2 * DAY):
        recorder.poll_rooms(NOW + elapsed, elapsed)
    with database.open_transaction() as connection:
        assert connection.execute("SELECT start FROM intervals").fetchall() == [(NOW + 2 * DAY,)]
        assert {
            key: start_time.in_total for key, start_time in load_series(connection, 1).items()
        } == {DOOR: 2}
        assert load_spot_checks(connection, 1, -math.inf) == []


def test_released_database_gains_totals_and_keeps_its_history(tmp_path):
    shutil.copy(RELEASE_FIXTURE_DIRECTORY / "service" / "history.sqlite", tmp_path)
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        changes = connection.execute(
            "SELECT time, occupancy FROM changes WHERE room = 1"
        ).fetchall()
    with closing(Database(tmp_path)) as database:
        add_totals(database, DOOR, [(NOW, IntervalTotals(in_count=4))])
    with closing(Database(tmp_path)) as database:
        assert changes and read_changes(database) == changes
        with database.open_transaction() as connection:
            assert load_series(connection, 1)[DOOR].in_total == 4
