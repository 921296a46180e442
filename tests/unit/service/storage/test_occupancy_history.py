import math

import pytest

from headcount.service.storage.occupancy_history import delete_history
from test_support.history import insert_readings, read_changes, read_occupancies


def delete_range(database, start_time=-math.inf, end_time=math.inf):
    with database.open_transaction() as connection:
        delete_history(connection, 1, start_time, end_time)


def test_only_changes_are_stored_and_each_gap_is_unknown(database):
    insert_readings(database, [(100, 2), (110, 2), (120, 3), (130, 3)], is_first=True)
    insert_readings(database, [(140, 3), (150, 3), (900, 3), (880, 0)], is_first=True)
    timestamps, occupancies = zip(*read_changes(database), strict=True)
    assert occupancies == (2, 3, None, 3, None, 3, 0)
    assert timestamps == pytest.approx((100, 120, 130, 140, 150, 900, 900), abs=0.01)


def test_recording_resumes_before_rows_dated_in_the_future(database):
    insert_readings(database, [(100, 2), (130, 3), (9e9, 5), (9e9 + 15, 5), (160, 6), (175, 7)])
    assert read_occupancies(database) == [2, 3, None, 6, 7, 5, None]


def test_reading_in_a_recorded_period_is_skipped(database):
    insert_readings(database, [(timestamp, 2) for timestamp in range(100, 401, 30)])
    assert insert_readings(database, [(200, 9), (215, 9), (410, 4)]) == [False, False, True]
    assert read_occupancies(database) == [2, None, 4]


def test_recording_skips_a_future_period_when_it_reaches_it(database):
    insert_readings(database, [(timestamp, 5) for timestamp in range(300, 421, 30)])
    insert_readings(database, [(timestamp, 1) for timestamp in range(110, 500, 30)])
    timestamps, occupancies = zip(*read_changes(database), strict=True)
    assert occupancies == (1, None, 5, None, 1)
    assert timestamps == pytest.approx((110, 290, 300, 420, 420), abs=21)


def test_deleting_older_rows_keeps_the_occupancy_in_effect(database):
    insert_readings(database, [(1000, 7), (1030, 2), (1060, 0), (1090, 0)])
    delete_range(database, end_time=1040)
    assert read_changes(database) == [(1040, 2), (1060, 0)]


def test_recording_continues_after_deleting_everything(database):
    insert_readings(database, [(1060, 0), (1090, 0)])
    delete_range(database)
    insert_readings(database, [(1100, 0)])
    assert read_changes(database) == [(1100, 0)]


def test_deleting_future_rows_keeps_earlier_ones(database):
    insert_readings(database, [(100, 2), (130, 3), (9e9, 5)])
    delete_range(database, start_time=170)
    insert_readings(database, [(180, 7)])
    assert read_occupancies(database) == [2, 3, None, 7]


def test_deleting_from_inside_a_future_period_terminates_it(database):
    insert_readings(database, [(1000, 5), (1030, 5), (1060, 5), (100, 1)])
    delete_range(database, start_time=1020)
    assert read_changes(database)[-2:] == [(1000, 5), (1020, None)]
