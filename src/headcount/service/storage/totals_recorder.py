"""The output that counts the cameras' crossings and stays, and commits them to the database."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from datetime import tzinfo

from headcount.core.events import Crossing
from headcount.errors import HistoryError
from headcount.service.config.rooms import RoomConfig
from headcount.service.room_counter import RoomCounter
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom
from headcount.service.storage.database import Database
from headcount.service.storage.intervals import ROOM_SERIES, SeriesKey, delete_room_data
from headcount.service.storage.occupancy_history import MAX_GAP_SECONDS, SECONDS_PER_DAY

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 15.0  # bounds the observed time that reads as unknown after a kill
_RETRY_SECONDS = 5.0
_MEMORY_RETENTION_SECONDS = 2 * SECONDS_PER_DAY


class TotalsRecorder:
    """A room with `history = false` has its recent totals in memory, and none on disk."""

    name = "totals"

    def __init__(
        self, database: Database, rooms: Sequence[LiveRoom], timezone: tzinfo | None
    ) -> None:
        self.error_message: str | None = None
        self._database, self._memory_database = database, Database(None)
        self._rooms, self._timezone = rooms, timezone
        self._counters: dict[tuple[int, bool], RoomCounter] = {}
        self._lock = threading.RLock()
        self._last_poll_time = self._next_heartbeat_time = self._next_write_time = -math.inf

    def get_counter(self, room_id: int, config: RoomConfig) -> RoomCounter:
        """Return the room's counter, which is loaded from the database at its first use."""
        key = room_id, config.record_history
        with self._lock:
            if key not in self._counters:
                database = self._database if config.record_history else self._memory_database
                self._counters[key] = RoomCounter(database, room_id, self._timezone, time.time())
            return self._counters[key]

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            self.poll_rooms(time.time(), time.monotonic())

    def poll_rooms(self, now: float, monotonic_time: float, force_write: bool = False) -> None:
        """Count what happened since the last call, and commit it if that is due."""
        with self._lock:
            is_continuous = 0 <= now - self._last_poll_time <= MAX_GAP_SECONDS
            period = (self._last_poll_time if is_continuous else now, now)
            self._last_poll_time, rooms = now, tuple(self._rooms)
            for room in rooms:
                _count_events(room, now, now - monotonic_time)
                if room.config.capacity or room.has_lines_or_zones:
                    _count_period(room, period)
            if is_heartbeat := monotonic_time >= self._next_heartbeat_time:
                self._next_heartbeat_time = monotonic_time + _HEARTBEAT_SECONDS
                self._prune_memory_database(now)
            if force_write or monotonic_time >= self._next_write_time:
                self._write_due_counters(now, is_heartbeat or force_write)
                self._next_write_time = monotonic_time + (
                    _RETRY_SECONDS if self.error_message else 0
                )
            for room in rooms:
                room.counter.publish_door_count()

    def flush_totals(self) -> None:
        with self._lock:
            self.poll_rooms(time.time(), time.monotonic(), force_write=True)

    def set_door_occupancy(self, room: LiveRoom, occupancy: int) -> None:
        with self._lock:
            self.flush_totals()  # the crossings so far precede the new count
            room.counter.set_door_occupancy(occupancy)
            self.flush_totals()

    def purge_room(self, room_id: int, start_time: float, end_time: float) -> None:
        """Delete everything recorded about the room in [start_time, end_time), pending or not."""
        with self._lock:
            now, counters = (
                time.time(),
                [
                    room_counter
                    for room_counter in self._counters.values()
                    if room_counter.room_id == room_id
                ],
            )
            for database in (self._database, self._memory_database):
                # Freeing space comes first, because the pending changes may need it.
                with database.open_transaction() as connection:
                    delete_room_data(connection, room_id, start_time, end_time)
            for counter in counters:
                counter.clear_door_statistics(now, start_time, end_time)
                with counter.database.open_transaction() as connection:
                    counter.write_pending_changes(connection)
                    delete_room_data(connection, room_id, start_time, end_time)
                    totals = counter.load_totals(connection, now)
                counter.mark_committed(totals)
                counter.publish_door_count()
        self._database.erase_journal()

    def _write_due_counters(self, now: float, is_heartbeat: bool) -> None:
        counters = [
            counter
            for counter in self._counters.values()
            if counter.is_write_due
            or (is_heartbeat and (counter.has_pending_changes or counter.totals.series))
            or (counter.totals.series and counter.is_new_day(now))
        ]
        try:
            for database in (self._memory_database, self._database):
                _commit_counters(
                    database,
                    [
                        room_counter
                        for room_counter in counters
                        if room_counter.database is database
                    ],
                    now,
                )
        except HistoryError as error:
            if not self.error_message:
                logger.error("Totals cannot be written: %s", error)
            self.error_message = f"cannot be written, and are served as last stored: {error}"
        else:
            if counters:
                self.error_message = None

    def _prune_memory_database(self, now: float) -> None:
        with self._memory_database.open_transaction() as connection:
            for room_id, is_recorded in self._counters:
                if not is_recorded:
                    delete_room_data(connection, room_id, end_time=now - _MEMORY_RETENTION_SECONDS)


def _commit_counters(database: Database, counters: list[RoomCounter], now: float) -> None:
    if not counters:
        return
    with database.open_transaction() as connection:
        for counter in counters:
            counter.write_pending_changes(connection)
        loaded_totals = [counter.load_totals(connection, now) for counter in counters]
    for counter, totals in zip(counters, loaded_totals, strict=True):
        counter.mark_committed(totals)


def _count_events(room: LiveRoom, now: float, monotonic_to_unix_offset: float) -> None:
    events = room.take_events()
    room.counter.add_events(now, events)
    if room.config.counts_from_doors:
        door_names = room.door_names
        directions = [
            str(event.direction)
            for event in events
            if isinstance(event, Crossing) and event.line in door_names
        ]
        coverage = room.get_door_coverage(monotonic_to_unix_offset)
        room.counter.update_door_count(now, room.config, coverage, directions)


def _count_period(room: LiveRoom, period: tuple[float, float]) -> None:
    """Attribute the room's present state to `period`, and update its capacity latches."""
    state, counter, margin = room.get_state(), room.counter, room.config.capacity_margin
    counter.capacity_latches[ROOM_SERIES].update_state(state.occupancy, state.capacity, margin)
    if state.full:
        counter.add_period(ROOM_SERIES, period, state.occupancy, state.capacity, is_full=True)
    for name, details in state.zone_details.items():
        key, occupancy = SeriesKey("zone", name), state.zones[name]
        counter.capacity_latches[key].update_state(occupancy, details.capacity, margin)
        counter.add_period(key, period, occupancy, details.capacity, details.full)
    for name, line in state.lines.items():
        if line["counting"]:
            counter.add_period(SeriesKey("line", name), period)
