"""One room's totals: the additions that are pending, and the committed values that are served."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import time, tzinfo
from sqlite3 import Connection

from headcount.core.events import Crossing, Stay
from headcount.service.capacity import CapacityLatch
from headcount.service.config.rooms import RoomConfig
from headcount.service.door_count import Coverage, DoorCount, find_last_daily_time
from headcount.service.storage.database import Database
from headcount.service.storage.door_store import (
    DoorError,
    load_door_count,
    save_door_count,
    save_door_error,
)
from headcount.service.storage.intervals import (
    IntervalTotals,
    Series,
    SeriesKey,
    add_interval_totals,
    compute_interval_start,
    load_series,
)
from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, split_into_buckets
from headcount.service.storage.stay_histogram import compute_bin_index
from headcount.service.storage.totals import (
    LineSummary,
    ZoneSummary,
    load_line_summary,
    load_zone_summary,
)

_DOOR_DAYS_SECONDS = 49 * 3600  # a `DoorCount` covers two days, one of which may have 25 hours


@dataclass(frozen=True)
class CommittedTotals:
    """What the database contains. Outputs serve only this, so a kill cannot lower a total."""

    day_start: float
    series: dict[SeriesKey, Series]
    lines_today: dict[str, LineSummary] = field(default_factory=dict)
    zones_today: dict[str, ZoneSummary] = field(default_factory=dict)


class RoomCounter:
    """Outlives changes to the room's configuration. Only `TotalsRecorder` modifies it.

    Attributes:
        is_write_due: Whether a served value has a pending change.
        door_count: The served count from doors, or None if the room has never had one.
    """

    def __init__(
        self, database: Database, room_id: int, timezone: tzinfo | None, now: float
    ) -> None:
        self.database, self.room_id, self._timezone = database, room_id, timezone
        self.capacity_latches = defaultdict[SeriesKey, CapacityLatch](CapacityLatch)
        self.is_write_due = False
        self._pending_totals = defaultdict[tuple[SeriesKey, int], IntervalTotals](IntervalTotals)
        self._pending_errors: list[DoorError] = []
        self._is_door_count_pending = False
        with database.open_transaction() as connection:
            self.totals = self.load_totals(connection, now)
            self.door_count = self._door_count = load_door_count(connection, room_id)

    def add_events(self, now: float, events: Iterable[Crossing | Stay]) -> None:
        start_time = compute_interval_start(now)
        for event in events:
            self.is_write_due = True
            if isinstance(event, Crossing):
                totals = self._pending_totals[SeriesKey("line", event.line), start_time]
                totals.in_count += event.direction == "in"
                totals.out_count += event.direction == "out"
            else:
                totals = self._pending_totals[SeriesKey("zone", event.zone), start_time]
                totals.stay_seconds += event.seconds
                totals.stay_counts_by_bin[compute_bin_index(event.seconds)] += 1

    def add_period(
        self,
        key: SeriesKey,
        period: tuple[float, float],
        occupancy: int | None = 0,
        capacity: int | None = None,
        is_full: bool | None = None,
    ) -> None:
        """Record that a series was observed in `period`, unless `occupancy` is None."""
        for bucket in split_into_buckets(*period, occupancy, ROLLUP_SECONDS):
            totals = self._pending_totals[key, bucket.start_time]
            totals.capacity, totals.peak = capacity, max(totals.peak, bucket.peak)
            totals.known_seconds += bucket.known_seconds
            totals.person_seconds += bucket.person_seconds
            totals.full_seconds += bucket.known_seconds if is_full else 0

    def update_door_count(
        self, now: float, config: RoomConfig, coverage: Coverage | None, directions: list[str]
    ) -> None:
        previous_count = self._door_count or DoorCount(now, now)
        reset_time = find_last_daily_time(now, config.reset_time, self._timezone)
        count = previous_count.apply_reset(reset_time, config.max_door_gap_seconds)
        if count is not previous_count:
            self.is_write_due = True
            if count.previous_imbalance is not None:
                self._pending_errors.append(DoorError(reset_time, count.previous_imbalance))
        count = count.apply_coverage(now, coverage, config.max_door_gap_seconds)
        self._set_door_count(count.add_crossings(directions))

    def set_door_occupancy(self, occupancy: int) -> None:
        assert self._door_count is not None
        self._set_door_count(replace(self._door_count, occupancy=occupancy))

    def clear_door_statistics(self, now: float, start_time: float, end_time: float) -> None:
        """Clear what derives from a purged period. The occupancy is current state, and remains."""
        if (
            (count := self._door_count)
            and start_time <= now
            and end_time > now - _DOOR_DAYS_SECONDS
        ):
            self._set_door_count(DoorCount(count.update_time, count.covered_until, count.occupancy))

    def is_new_day(self, now: float) -> bool:
        return find_last_daily_time(now, time(), self._timezone) != self.totals.day_start

    @property
    def has_pending_changes(self) -> bool:
        return bool(self._pending_totals) or self._is_door_count_pending

    def write_pending_changes(self, connection: Connection) -> None:
        for (key, start_time), totals in self._pending_totals.items():
            add_interval_totals(connection, self.room_id, key, start_time, totals)
        for error in self._pending_errors:
            save_door_error(connection, self.room_id, error)
        if self._door_count and self._is_door_count_pending:
            save_door_count(connection, self.room_id, self._door_count)

    def load_totals(self, connection: Connection, now: float) -> CommittedTotals:
        day_start = find_last_daily_time(now, time(), self._timezone)
        totals = CommittedTotals(day_start, load_series(connection, self.room_id))
        for (kind, name), series in totals.series.items():
            if kind == "line":
                totals.lines_today[name] = load_line_summary(connection, series, day_start, now)
            elif kind == "zone":
                totals.zones_today[name] = load_zone_summary(connection, series, day_start, now)
        return totals

    def mark_committed(self, totals: CommittedTotals) -> None:
        """Call this once the transaction of `write_pending_changes` and `load_totals` commits."""
        self._pending_totals.clear()
        self._pending_errors.clear()
        self.totals, self.is_write_due, self._is_door_count_pending = totals, False, False

    def publish_door_count(self) -> None:
        """Call this after each write, also a failed one: a full disk must not stop the count."""
        self.door_count = self._door_count

    def _set_door_count(self, count: DoorCount) -> None:
        previous_occupancy = self._door_count.occupancy if self._door_count else None
        self.is_write_due |= count.occupancy != previous_occupancy
        self._door_count, self._is_door_count_pending = count, True
