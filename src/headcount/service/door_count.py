"""Occupancy from doors: entries minus exits since a daily reset. Times are Unix seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple, Self


class Coverage(NamedTuple):
    """A period in which cameras gave usable frames without interruption."""

    start_time: float
    end_time: float


@dataclass(frozen=True)
class DoorCount:
    """One room's count. The field names are columns of the table `door_counts`."""

    update_time: float
    covered_until: float  # every crossing up to this time is included
    occupancy: int | None = None  # None at the first start and after a gap
    in_count: int = 0
    out_count: int = 0
    unmatched_exits: int = 0  # at occupancy 0; each shows that an entry was missed
    has_gap: bool = True  # since the reset, so the imbalance is not a counting error
    previous_imbalance: int | None = None  # left at the reset; None if that day had a gap

    @property
    def imbalance(self) -> int:
        return self.in_count - self.out_count

    def apply_reset(self, reset_time: float, max_gap_seconds: float) -> Self:
        """Start a new day, unless the count was already updated after `reset_time`."""
        if self.update_time >= reset_time:
            return self
        is_complete = not self.has_gap and reset_time - self.covered_until <= max_gap_seconds
        return type(self)(
            update_time=reset_time,
            covered_until=reset_time,
            occupancy=0,
            has_gap=False,
            previous_imbalance=self.imbalance if is_complete else None,
        )

    def apply_coverage(self, now: float, coverage: Coverage | None, max_gap_seconds: float) -> Self:
        """Make the occupancy unknown if the doors were unobserved for over `max_gap_seconds`."""
        # After a backward step of the clock, the length of a gap cannot be determined.
        gap_seconds, covered_until = self.update_time - now, min(self.covered_until, now)
        if coverage:
            gap_seconds = max(gap_seconds, coverage.start_time - covered_until)
            covered_until = max(covered_until, coverage.end_time)
        count = replace(self, update_time=now, covered_until=covered_until)
        if max(gap_seconds, now - covered_until) > max_gap_seconds:
            return replace(count, occupancy=None, has_gap=True)
        return count

    def add_crossings(self, directions: Iterable[str]) -> Self:
        count = self
        for direction in directions:
            if direction == "in":
                count, change = replace(count, in_count=count.in_count + 1), 1
            else:
                count, change = replace(count, out_count=count.out_count + 1), -1
            if count.occupancy == 0 and change < 0:
                count = replace(count, unmatched_exits=count.unmatched_exits + 1)
            elif count.occupancy is not None:
                count = replace(count, occupancy=count.occupancy + change)
        return count


def find_last_daily_time(now: float, time_of_day: time, timezone: tzinfo | None) -> float:
    """Return the latest local `time_of_day` up to `now`.

    It occurs once on every date: a repeated time at its first occurrence, and a skipped time at
    the UTC offset from before the change.
    """
    today = datetime.fromtimestamp(now, timezone).date()
    dates = (today - timedelta(days=day_count) for day_count in range(3))
    timestamps = (datetime.combine(date, time_of_day, timezone).timestamp() for date in dates)
    return next(timestamp for timestamp in timestamps if timestamp <= now)
