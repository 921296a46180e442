import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.service.storage.database import Database
from headcount.service.storage.recorder import Recorder
from test_support.history import (
    make_room_config,
    make_stub_room,
    read_changes,
    read_occupancies,
    register_configs,
)
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

NOW = 1_800_000_000
HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
TWENTY_MINUTES_IN_DAYS = 1200 / DAY


def simulate_run(database, start_time, duration, occupancy, history_days=400):
    """Run a new recorder for `duration` seconds, with the system clock starting at `start_time`."""
    rooms = [] if occupancy is None else [make_stub_room(occupancy)]
    recorder = Recorder(database, rooms, history_days)
    for elapsed in range(0, duration + 1, 60):
        recorder.poll_rooms(start_time + elapsed, elapsed)
    return recorder


@pytest.mark.parametrize("clock_error", [5 * YEAR, 2 * DAY, -NOW])
def test_restarts_with_a_wrong_clock_delete_nothing(database, clock_error):
    simulate_run(database, NOW, 60, occupancy=2, history_days=1)
    for restart_index in range(3):
        start_time = NOW + clock_error + restart_index * abs(clock_error)
        simulate_run(database, start_time, 600, occupancy=5, history_days=1)
    assert (NOW, 2) in read_changes(database)


@pytest.mark.parametrize("clock_error", [5 * YEAR, 2 * HOUR, -NOW])
def test_recording_resumes_when_the_clock_is_corrected(database, clock_error):
    simulate_run(database, NOW, 60, occupancy=2)
    simulate_run(database, NOW + clock_error, 60, occupancy=5)
    recorder = simulate_run(database, NOW + 300, 60, occupancy=7)
    assert {(NOW, 2), (NOW + clock_error, 5), (NOW + 300, 7)} <= set(read_changes(database))
    assert recorder.error_message is None


def test_clock_jump_while_running_deletes_nothing(database):
    recorder = Recorder(database, [make_stub_room(2)], history_days=3)
    recorder.poll_rooms(NOW, 0)
    for elapsed in range(600, 2 * DAY, 6 * HOUR):
        recorder.poll_rooms(NOW + YEAR + elapsed, elapsed)
    assert read_changes(database)[0] == (NOW, 2)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(-999, 999), st.integers(1, 12)), min_size=2, max_size=5))
def test_no_sequence_of_clock_errors_deletes_a_row_early(tmp_path_factory, runs):
    with closing(Database(tmp_path_factory.mktemp("data"))) as database:
        register_configs(database, make_room_config("A", 1))
        uptime, write_uptimes = 0, {}
        for occupancy, (error_days, minutes) in enumerate(runs):
            start_time = NOW + error_days * DAY + occupancy * HOUR
            simulate_run(database, start_time, 60 * minutes, occupancy, TWENTY_MINUTES_IN_DAYS)
            write_uptimes[start_time, occupancy] = uptime
            uptime += 60 * minutes
        unexpired_rows = {
            row for row, write_uptime in write_uptimes.items() if uptime - write_uptime < 1200
        }
        assert unexpired_rows <= set(read_changes(database))


def test_rows_expire_after_the_retention_period_across_restarts(database):
    simulate_run(database, NOW, 600, 1, TWENTY_MINUTES_IN_DAYS)
    simulate_run(database, NOW + 700, 900, 2, TWENTY_MINUTES_IN_DAYS)
    simulate_run(database, NOW + 1700, 600, 3, TWENTY_MINUTES_IN_DAYS)
    assert read_occupancies(database) == [2, None, 3]
    assert read_changes(database)[0][0] == pytest.approx(NOW + 1000, abs=10)


@pytest.mark.parametrize("clock_error", [5 * YEAR, -NOW])
def test_rows_written_with_a_wrong_clock_expire(database, clock_error):
    simulate_run(database, NOW + clock_error, 60, 5, TWENTY_MINUTES_IN_DAYS)
    simulate_run(database, NOW, 1800, 2, TWENTY_MINUTES_IN_DAYS)
    assert read_occupancies(database) == [2]


def test_room_retention_applies_after_the_room_is_removed(database):
    register_configs(database, make_room_config("A", 1, history_days=TWENTY_MINUTES_IN_DAYS))
    simulate_run(database, NOW, 60, occupancy=1)
    simulate_run(database, NOW + 120, 900, occupancy=2)
    register_configs(database, make_room_config("B", 2))
    simulate_run(database, NOW + 1080, 600, occupancy=None)
    assert read_occupancies(database) == [2]


def test_released_database_survives_restarts_with_the_clock_ahead(tmp_path):
    shutil.copy(RELEASE_FIXTURE_DIRECTORY / "service" / "history.sqlite", tmp_path)
    with closing(Database(tmp_path)) as database:
        changes = read_changes(database)
        for restart_index in range(2):
            simulate_run(database, NOW + 50 * YEAR + restart_index * HOUR, 0, occupancy=5)
        assert changes and read_changes(database)[: len(changes)] == changes


@pytest.mark.parametrize("clock_error", [0, 5 * YEAR])
def test_released_database_expires_only_rows_past_retention(tmp_path, clock_error):
    shutil.copy(RELEASE_FIXTURE_DIRECTORY / "service" / "history.sqlite", tmp_path)
    timestamps = range(NOW - 20 * DAY, NOW + 1, HOUR)
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as connection, connection:
        connection.execute("DELETE FROM changes")
        connection.executemany("INSERT INTO changes VALUES (1, ?, 3)", zip(timestamps))
        connection.execute("UPDATE rooms SET seen = ?", [NOW])
    with closing(Database(tmp_path)) as database:
        simulate_run(database, NOW + clock_error + 120, 0, occupancy=5, history_days=10)
        stored_timestamps = {timestamp for timestamp, _ in read_changes(database)}
    assert stored_timestamps >= set(range(NOW - 10 * DAY, NOW + 1, HOUR))
    assert min(stored_timestamps) > NOW - 11 * DAY


def test_rows_kept_past_retention_are_reported(database):
    simulate_run(database, NOW, 60, occupancy=2)
    (advice,) = simulate_run(database, NOW + 5 * YEAR, 0, occupancy=2).advice
    assert "older than history_days" in advice


def test_rows_dated_in_the_future_are_reported(database):
    simulate_run(database, NOW + YEAR, 60, occupancy=2)
    (advice,) = simulate_run(database, NOW, 0, occupancy=2).advice
    assert "later than the system time" in advice


def test_clock_inside_a_recorded_period_is_reported(database):
    simulate_run(database, NOW, 600, occupancy=2)
    assert "paused" in simulate_run(database, NOW + 60, 0, occupancy=9).error_message


def test_removed_room_ends_with_an_unknown_row(database):
    rooms = [make_stub_room(2)]
    recorder = Recorder(database, rooms, history_days=400)
    recorder.poll_rooms(NOW, 0)
    rooms.clear()
    recorder.poll_rooms(NOW + 1, 1)
    assert read_changes(database) == [(NOW, 2), (NOW + 1, None)]
