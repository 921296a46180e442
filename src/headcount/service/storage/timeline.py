"""A period divided into steps of local time, and sums of 15-minute rows over it."""

import math
from collections.abc import Sequence
from datetime import datetime, time, timedelta, tzinfo
from functools import cached_property
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, SECONDS_PER_DAY

HOURS_PER_DAY, DAYS_PER_WEEK, SECONDS_PER_HOUR = 24, 7, 3600

Sums = NDArray[np.float64]  # (group, column)


class Timeline:
    """Steps of about `step_seconds`, from the one that contains `start_time` up to `end_time`.

    Steps are counted from each local midnight, so a daylight-saving change moves no row into
    another day. Rows are loaded per slot, the longest period that lies within one step and hour.
    """

    def __init__(
        self, start_time: float, end_time: float, step_seconds: int, timezone: tzinfo | None
    ) -> None:
        self.end_time, self.step_seconds, self.timezone = end_time, step_seconds, timezone
        boundaries = _list_step_boundaries(start_time, end_time, step_seconds, timezone)
        self.start_time, self.step_starts = boundaries[0], boundaries[:-1]
        self.slot_seconds = math.gcd(SECONDS_PER_HOUR, *np.diff(boundaries).tolist())
        self._slot_starts = np.arange(self.start_time, math.floor(end_time) + 1, self.slot_seconds)

    @property
    def step_periods(self) -> list[tuple[float, float]]:
        """The first and last second of each step."""
        end_times = [*(start - 1 for start in self.step_starts[1:]), self.end_time]
        return list(zip(self.step_starts, end_times, strict=True))

    def sum_by_step(self, slot_sums: Sums) -> Sums:
        return _sum_groups(slot_sums, self._step_indices, len(self.step_starts))

    def find_step_maxima(self, slot_values: NDArray[np.float64]) -> NDArray[np.float64]:
        maxima = np.zeros(len(self.step_starts))
        np.maximum.at(maxima, self._step_indices, slot_values)
        return maxima

    def sum_by_hour(self, slot_sums: Sums) -> Sums:
        """Return the sums by local hour of day."""
        return _sum_groups(slot_sums, self._hours, HOURS_PER_DAY)

    def load_slot_sums(
        self, connection: Connection, aggregates: Sequence[str], source: str, key: int
    ) -> Sums:
        """Evaluate SQL `aggregates` per slot. `source` is `TABLE WHERE COLUMN`, equal to `key`."""
        rows = connection.execute(
            f"SELECT (start - :start) / :slot AS slot, {', '.join(aggregates)} "
            f"FROM {source} = :key AND start >= :start AND start <= :end GROUP BY slot",
            {"key": key, "start": self.start_time, "end": self.end_time, "slot": self.slot_seconds},
        ).fetchall()
        values = np.array(rows, np.float64).reshape(-1, len(aggregates) + 1)
        sums = np.zeros((len(self._slot_starts), len(aggregates)))
        sums[values[:, 0].astype(np.intp)] = values[:, 1:]
        return sums

    @cached_property
    def _step_indices(self) -> NDArray[np.intp]:
        return np.searchsorted(self.step_starts, self._slot_starts, side="right") - 1

    @cached_property
    def _hours(self) -> NDArray[np.intp]:
        starts = self._slot_starts.tolist()
        return np.array([datetime.fromtimestamp(start, self.timezone).hour for start in starts])


def _sum_groups(sums: Sums, group_indices: NDArray[np.intp], group_count: int) -> Sums:
    return np.column_stack([np.bincount(group_indices, column, group_count) for column in sums.T])


def _list_step_boundaries(
    start_time: float, end_time: float, step_seconds: int, timezone: tzinfo | None
) -> list[int]:
    """Return the last boundary up to `start_time`, and all others to the first after `end_time`."""
    date = datetime.fromtimestamp(start_time, timezone).date()
    boundaries: list[int] = []
    while not boundaries or boundaries[-1] <= end_time:
        day_start = int(datetime.combine(date, time(), timezone).timestamp())
        date += timedelta(days=math.ceil(step_seconds / SECONDS_PER_DAY))
        day_end = int(datetime.combine(date, time(), timezone).timestamp())
        if step_seconds < SECONDS_PER_DAY:
            boundaries += range(day_start, day_end, max(step_seconds, ROLLUP_SECONDS))
        else:
            boundaries.append(day_start)
    first_index, last_index = np.searchsorted(boundaries, [start_time, end_time], side="right")
    return boundaries[max(first_index - 1, 0) : last_index + 1]
