"""Inserts, queries and deletes a room's occupancy changes. Timestamps are Unix seconds.

A change holds until the next one, and a null occupancy ends a recorded period. Only the period
that contains the room's latest reading can be unterminated. After a clock error, that period is
not the last in timestamp order.
"""

import math
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from headcount.service.storage.database import Database

SECONDS_PER_DAY = 86_400
MAX_DAYS = 3660  # of a chart or report
ROLLUP_SECONDS = 900
MAX_GAP_SECONDS = 60.0  # between readings; a longer gap is recorded as unknown
_RESOLUTION_SECONDS = 0.001
_PAGE_SIZE = 20_000


class OccupancyChange(NamedTuple):
    timestamp: float
    occupancy: int | None


class Bucket(NamedTuple):
    start_time: int
    known_seconds: float
    occupied_seconds: float
    person_seconds: float
    peak: int


def insert_reading(
    connection: Connection, room_id: int, timestamp: float, occupancy: int | None, is_first: bool
) -> bool:
    """Record `occupancy` from `timestamp` on. `is_first` marks the first reading since a start.

    Returns False if `timestamp` is in a period that is already recorded. The system clock is
    then wrong or was wrong, and the existing period is kept.
    """
    last_time = get_last_reading_time(connection, room_id)
    is_continuous = False
    if last_time is not None and timestamp >= last_time - MAX_GAP_SECONDS:
        # Absorbs a small backward step, and leaves one timestamp free to terminate the period.
        timestamp = max(timestamp, last_time + 2 * _RESOLUTION_SECONDS)
        is_continuous = not is_first and timestamp - last_time <= MAX_GAP_SECONDS
    horizon = timestamp + 2 * _RESOLUTION_SECONDS
    if last_time is not None:
        current_change = get_change_before(connection, room_id, last_time + _RESOLUTION_SECONDS / 2)
        is_continuous &= get_change_before(connection, room_id, horizon) == current_change
        if current_change and current_change.occupancy is not None:
            if is_continuous:
                _update_rollups(connection, room_id, last_time, timestamp, current_change.occupancy)
            else:
                _insert_change(connection, room_id, last_time + _RESOLUTION_SECONDS, None)
    previous_change = get_change_before(connection, room_id, horizon)
    is_recorded = previous_change and (
        previous_change.occupancy is not None or previous_change.timestamp >= timestamp
    )
    if is_recorded and not is_continuous:
        return False
    if previous_change is None or previous_change.occupancy != occupancy:
        _insert_change(connection, room_id, timestamp, occupancy)
    _set_last_reading_time(connection, room_id, timestamp)
    return True


def split_into_buckets(
    start_time: float, end_time: float, occupancy: int | None, bucket_seconds: int
) -> Iterator[Bucket]:
    """Yield what a period of constant occupancy contributes to each bucket that it overlaps."""
    if occupancy is None:
        return
    first_start = int(start_time // bucket_seconds) * bucket_seconds
    for bucket_start in range(first_start, math.ceil(end_time), bucket_seconds):
        seconds = min(end_time, bucket_start + bucket_seconds) - max(start_time, bucket_start)
        if seconds > 0:
            occupied_seconds = seconds if occupancy else 0
            yield Bucket(bucket_start, seconds, occupied_seconds, seconds * occupancy, occupancy)


def get_last_reading_time(connection: Connection, room_id: int) -> float | None:
    row = connection.execute("SELECT seen FROM rooms WHERE number = ?", [room_id]).fetchone()
    return row and row[0]


def get_change_before(
    connection: Connection, room_id: int, timestamp: float
) -> OccupancyChange | None:
    row = connection.execute(
        "SELECT time, occupancy FROM changes WHERE room = ? AND time < ? "
        "ORDER BY time DESC LIMIT 1",
        [room_id, timestamp],
    ).fetchone()
    return row and OccupancyChange(*row)


def iterate_change_pages(
    database: Database, room_id: int, start_time: float, end_time: float
) -> Iterator[list[tuple[float, int | None]]]:
    """Yield the changes in [start_time, end_time), oldest first, unlocking between pages."""
    while True:
        with database.open_transaction() as connection:
            rows = connection.execute(
                "SELECT time, occupancy FROM changes WHERE room = ? AND time >= ? AND time < ? "
                "ORDER BY time LIMIT ?",
                [room_id, start_time, end_time, _PAGE_SIZE],
            ).fetchall()
        if not rows:
            return
        yield rows
        last_timestamp, _ = rows[-1]
        start_time = math.nextafter(last_timestamp, math.inf)


def delete_history(
    connection: Connection, room_id: int, start_time: float = -math.inf, end_time: float = math.inf
) -> None:
    """Delete [start_time, end_time), with every rollup that overlaps it.

    A period that crosses either bound is cut there. Call `Database.erase_journal` after the commit.
    """
    last_time = get_last_reading_time(connection, room_id)
    if last_time is None:
        return
    at_start = get_change_before(connection, room_id, start_time)
    at_end = get_change_before(connection, room_id, end_time)
    connection.execute(
        "DELETE FROM changes WHERE room = ? AND time >= ? AND time < ?",
        [room_id, start_time, end_time],
    )
    connection.execute(
        "DELETE FROM quarters WHERE room = ? AND start > ? AND start < ?",
        [room_id, start_time - ROLLUP_SECONDS, end_time],
    )
    if at_start and _is_in_effect(at_start, start_time, last_time):
        if start_time <= last_time < end_time:
            _set_last_reading_time(connection, room_id, start_time)
        else:
            _insert_change(connection, room_id, start_time, None)
    if at_end and _is_in_effect(at_end, end_time, last_time):
        _insert_change(connection, room_id, end_time, at_end.occupancy)


def _is_in_effect(change: OccupancyChange, timestamp: float, last_reading_time: float) -> bool:
    """Whether the last change before `timestamp` gives a known occupancy at `timestamp`."""
    has_ended = change.timestamp <= last_reading_time <= timestamp
    return change.occupancy is not None and not has_ended


def _set_last_reading_time(connection: Connection, room_id: int, timestamp: float) -> None:
    connection.execute("UPDATE rooms SET seen = ? WHERE number = ?", [timestamp, room_id])


def _insert_change(
    connection: Connection, room_id: int, timestamp: float, occupancy: int | None
) -> None:
    connection.execute(
        "INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", [room_id, timestamp, occupancy]
    )


def _update_rollups(
    connection: Connection, room_id: int, start_time: float, end_time: float, occupancy: int
) -> None:
    buckets = split_into_buckets(start_time, end_time, occupancy, ROLLUP_SECONDS)
    connection.executemany(
        "INSERT INTO quarters VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "known_seconds = known_seconds + excluded.known_seconds, "
        "occupied_seconds = occupied_seconds + excluded.occupied_seconds, "
        "person_seconds = person_seconds + excluded.person_seconds, "
        "peak = max(peak, excluded.peak)",
        [(room_id, *bucket) for bucket in buckets],
    )
