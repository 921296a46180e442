"""Deletes expired history without trusting the system clock.

A clock that is set ahead cannot be told from downtime, so a row's age is measured in the service's
uptime, by the monotonic clock. That is a lower bound of its true age: no row is deleted early,
and deletion is late by the downtime since the row was written.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from sqlite3 import Connection
from typing import NamedTuple

from headcount.service.storage.intervals import delete_room_data
from headcount.service.storage.occupancy_history import MAX_GAP_SECONDS, SECONDS_PER_DAY

_MAX_CLOCK_DRIFT_SECONDS = 5.0  # a larger offset from the monotonic clock starts a new period


class UptimePeriod(NamedTuple):
    """A period of running in which the system clock did not jump."""

    period_id: int
    start_time: float
    duration: float


class UptimeLog:
    """Tracks the periods of this run, and which system times they covered."""

    def __init__(self, connection: Connection) -> None:
        (self._period_id,) = connection.execute(
            "SELECT coalesce(max(id), 0) FROM uptime"
        ).fetchone()
        self._start_time = self._monotonic_start_time = 0.0
        self._is_started = False
        self._unsaved_periods: dict[int, UptimePeriod] = {}

    def advance_to(self, timestamp: float, monotonic_time: float) -> None:
        duration = monotonic_time - self._monotonic_start_time
        drift = abs(timestamp - self._start_time - duration)
        if not self._is_started or drift > _MAX_CLOCK_DRIFT_SECONDS:
            self._period_id += 1
            self._start_time, self._monotonic_start_time = timestamp, monotonic_time
            self._is_started, duration = True, 0
        period = UptimePeriod(self._period_id, self._start_time, duration)
        self._unsaved_periods[period.period_id] = period

    def write_periods(self, connection: Connection) -> None:
        """Call this in the transaction that inserts readings, and `mark_saved` after its commit."""
        periods = self._unsaved_periods.values()
        connection.executemany("INSERT OR REPLACE INTO uptime VALUES (?, ?, ?)", periods)

    def mark_saved(self) -> None:
        self._unsaved_periods.clear()


def delete_expired_history(connection: Connection, site_days: float, now: float) -> bool:
    """Apply each room's retention, including rooms that were removed from the site file.

    Returns whether any room still has rows that the system clock puts over a day past retention.
    """
    periods = [UptimePeriod(*row) for row in connection.execute("SELECT * FROM uptime ORDER BY id")]

    @cache
    def list_expired_ranges(retention_seconds: float) -> list[tuple[float, float]]:
        return list(_iterate_expired_ranges(periods, retention_seconds, now))

    is_overdue = False
    for room_id, room_days in connection.execute("SELECT number, days FROM rooms").fetchall():
        retention_seconds = SECONDS_PER_DAY * min(room_days or site_days, site_days)
        for start_time, end_time in list_expired_ranges(retention_seconds):
            delete_room_data(connection, room_id, start_time, end_time)
        is_overdue |= bool(
            connection.execute(
                "SELECT 1 FROM changes WHERE room = ? AND time < ? LIMIT 1",
                [room_id, now - retention_seconds - SECONDS_PER_DAY],
            ).fetchone()
        )
    if recent_periods := _select_recent_periods(periods, SECONDS_PER_DAY * site_days):
        connection.execute("DELETE FROM uptime WHERE id < ?", [recent_periods[-1].period_id])
    return is_overdue


def _select_recent_periods(periods: Sequence[UptimePeriod], seconds: float) -> list[UptimePeriod]:
    """Return the last `seconds` of uptime, newest first, or nothing if the total is shorter."""
    selected: list[UptimePeriod] = []
    for period in reversed(periods):
        if period.duration >= seconds:
            start_time = period.start_time + period.duration - seconds
            return [*selected, UptimePeriod(period.period_id, start_time, seconds)]
        selected.append(period)
        seconds -= period.duration
    return []


def _iterate_expired_ranges(
    periods: Sequence[UptimePeriod], retention_seconds: float, now: float
) -> Iterator[tuple[float, float]]:
    """Yield the timestamp ranges in which nothing was written in the last `retention_seconds`."""
    recent_periods = _select_recent_periods(periods, retention_seconds)
    if not recent_periods:
        return
    protected_ranges = [
        (period.start_time, period.start_time + period.duration) for period in recent_periods
    ]
    protected_ranges.append((now - retention_seconds, now))
    expired_start = -math.inf
    for start_time, end_time in sorted(protected_ranges):
        protected_start = start_time - _MAX_CLOCK_DRIFT_SECONDS
        if protected_start - expired_start > SECONDS_PER_DAY:  # skips the gaps of short restarts
            yield expired_start, protected_start
        # The periods that were derived from schema 1 are accurate only to a day.
        expired_start = max(expired_start, end_time + SECONDS_PER_DAY + MAX_GAP_SECONDS)
    yield expired_start, math.inf
