"""Writes and deletes the totals per 15-minute interval of each line, zone and room.

Nothing about one person is stored: no track, no position and no time of a crossing.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import Literal, NamedTuple

from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, delete_history
from headcount.service.storage.stay_histogram import add_to_histogram

SeriesKind = Literal["line", "zone", "room"]


class SeriesKey(NamedTuple):
    kind: SeriesKind
    name: str


ROOM_SERIES = SeriesKey("room", "")  # has rows only for intervals in which the room was full


class Series(NamedTuple):
    """A row of `series`. Its running totals also include the intervals that have expired."""

    series_id: int
    capacity: int | None
    in_total: int
    out_total: int
    stay_total: int


@dataclass
class IntervalTotals:
    """An addition to one interval of one series."""

    capacity: int | None = None
    known_seconds: float = 0
    person_seconds: float = 0
    full_seconds: float = 0
    peak: int = 0
    in_count: int = 0
    out_count: int = 0
    stay_seconds: float = 0
    stay_counts_by_bin: Counter[int] = field(default_factory=Counter)


def compute_interval_start(timestamp: float) -> int:
    return int(timestamp // ROLLUP_SECONDS) * ROLLUP_SECONDS


def load_series(connection: Connection, room_id: int) -> dict[SeriesKey, Series]:
    rows = connection.execute(
        "SELECT kind, name, id, capacity, in_total, out_total, stay_total FROM series "
        "WHERE room = ? ORDER BY id",
        [room_id],
    )
    return {SeriesKey(kind, name): Series(*columns) for kind, name, *columns in rows}


def add_interval_totals(
    connection: Connection, room_id: int, key: SeriesKey, start_time: int, totals: IntervalTotals
) -> None:
    """Add `totals` to the interval at `start_time`, and to the series' running totals."""
    stay_count = totals.stay_counts_by_bin.total()
    parameters = vars(totals) | key._asdict()
    parameters |= {"room": room_id, "start": start_time, "stay_count": stay_count}
    connection.execute(
        "INSERT INTO series VALUES (NULL, :room, :kind, :name, :capacity, :in_count, :out_count, "
        ":stay_count) ON CONFLICT DO UPDATE SET capacity = :capacity, "
        "in_total = in_total + :in_count, out_total = out_total + :out_count, "
        "stay_total = stay_total + :stay_count",
        parameters,
    )
    series_id, histogram = connection.execute(
        "SELECT id, stay_histogram FROM series LEFT JOIN intervals ON series = id "
        "AND start = :start WHERE room = :room AND kind = :kind AND name = :name",
        parameters,
    ).fetchone()
    if stay_count:
        histogram = add_to_histogram(histogram, totals.stay_counts_by_bin)
    connection.execute(
        "INSERT INTO intervals VALUES (:series, :start, :known_seconds, :person_seconds, "
        ":full_seconds, :peak, :in_count, :out_count, :stay_count, :stay_seconds, :histogram) "
        "ON CONFLICT DO UPDATE SET known_seconds = known_seconds + :known_seconds, "
        "person_seconds = person_seconds + :person_seconds, "
        "full_seconds = full_seconds + :full_seconds, peak = max(peak, :peak), "
        "in_count = in_count + :in_count, out_count = out_count + :out_count, "
        "stay_count = stay_count + :stay_count, stay_seconds = stay_seconds + :stay_seconds, "
        "stay_histogram = :histogram",
        parameters | {"series": series_id, "histogram": histogram},
    )


def delete_room_data(
    connection: Connection, room_id: int, start_time: float = -math.inf, end_time: float = math.inf
) -> None:
    """Delete everything recorded in [start_time, end_time), and each interval that overlaps it.

    A running total is deleted with its series' last interval. It is never lowered, because a
    consumer takes any decrease as a restart from 0, and would count the remainder again.
    """
    delete_history(connection, room_id, start_time, end_time)
    connection.execute(
        "DELETE FROM intervals WHERE series IN (SELECT id FROM series WHERE room = ?) "
        "AND start > ? AND start < ?",
        [room_id, start_time - ROLLUP_SECONDS, end_time],
    )
    connection.execute(
        "DELETE FROM series WHERE room = ? "
        "AND NOT EXISTS (SELECT 1 FROM intervals WHERE intervals.series = id)",
        [room_id],
    )
    for table, column in [
        ("door_counts", "update_time"),
        ("door_errors", "time"),
        ("spot_checks", "time"),
    ]:
        connection.execute(
            f"DELETE FROM {table} WHERE room = ? AND {column} >= ? AND {column} < ?",
            [room_id, start_time, end_time],
        )
