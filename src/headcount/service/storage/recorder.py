"""The output that writes the rooms' occupancy to the database."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Sequence

from headcount.errors import HistoryError
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom
from headcount.service.storage.database import Database
from headcount.service.storage.occupancy_history import MAX_GAP_SECONDS, insert_reading
from headcount.service.storage.retention import UptimeLog, delete_expired_history

logger = logging.getLogger(__name__)

_HEARTBEAT_SECONDS = 15.0  # bounds the history that reads as unknown after a kill
_RETRY_SECONDS = 5.0
_PRUNE_INTERVAL_SECONDS = 600.0
_MAX_PENDING_READINGS = 100_000  # buffered in memory while writes fail

_OVERLAP_MESSAGE = (
    "the system time is in a period that is already recorded, so recording is paused until that "
    "period ends; correct the clock, or purge the history `since` now"
)
_FUTURE_ROWS_MESSAGE = (
    "the history has rows later than the system time; correct the clock, or if it is right, "
    "purge the history `since` now"
)
_OVERDUE_MESSAGE = (
    "rows older than history_days by the system clock are kept, because downtime and clock jumps "
    "do not count toward their age; if the clock is right, purge the history `before` that date"
)


class Recorder:
    name = "history"

    def __init__(self, database: Database, rooms: Sequence[LiveRoom], history_days: float) -> None:
        self.error_message: str | None = None
        self.advice: list[str] = []
        self._database, self._rooms, self._history_days = database, rooms, history_days
        self._pending_readings = deque[tuple[int, float, int | None]](maxlen=_MAX_PENDING_READINGS)
        self._last_occupancies: dict[int, int | None] = {}
        self._started_room_ids: set[int] = set()
        self._paused_room_ids: set[int] = set()
        self._next_heartbeat_time = self._next_write_time = self._next_prune_time = -math.inf
        with database.open_transaction() as connection:
            self._uptime_log = UptimeLog(connection)

    def run(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            self.poll_rooms(time.time(), time.monotonic())
        self._queue_readings({}, time.time(), time.monotonic(), is_heartbeat=False)
        self._write_pending_readings()

    def poll_rooms(self, timestamp: float, monotonic_time: float) -> None:
        """Record the rooms' changes, and write the heartbeat and prune when they are due."""
        is_heartbeat = monotonic_time >= self._next_heartbeat_time
        if is_heartbeat:
            self._next_heartbeat_time = monotonic_time + _HEARTBEAT_SECONDS
        occupancies = {
            room.room_id: room.get_state().occupancy
            for room in self._rooms
            if room.config.record_history
            and (room.room_id in self._last_occupancies or not room.is_starting)
        }
        self._queue_readings(occupancies, timestamp, monotonic_time, is_heartbeat)
        is_write_due = is_heartbeat or self._pending_readings
        if is_write_due and monotonic_time >= self._next_write_time:
            is_written = self._write_pending_readings()
            self._next_write_time = monotonic_time + (0 if is_written else _RETRY_SECONDS)
        if monotonic_time >= self._next_prune_time:
            self._next_prune_time = monotonic_time + _PRUNE_INTERVAL_SECONDS
            self._prune_history(timestamp)

    def _queue_readings(
        self,
        occupancies: dict[int, int | None],
        timestamp: float,
        monotonic_time: float,
        is_heartbeat: bool,
    ) -> None:
        """A room that is no longer in `occupancies` gets a final unknown reading."""
        self._uptime_log.advance_to(timestamp, monotonic_time)
        ended_room_ids = self._last_occupancies.keys() - occupancies.keys()
        for room_id, occupancy in (dict.fromkeys(ended_room_ids) | occupancies).items():
            is_unchanged = (room_id, occupancy) in self._last_occupancies.items()
            if is_heartbeat or not is_unchanged or room_id in ended_room_ids:
                self._pending_readings.append((room_id, round(timestamp, 3), occupancy))
        self._last_occupancies = occupancies

    def _write_pending_readings(self) -> bool:
        started_room_ids = set(self._started_room_ids)
        try:
            with self._database.open_transaction() as connection:
                self._uptime_log.write_periods(connection)
                for room_id, timestamp, occupancy in self._pending_readings:
                    is_first = room_id not in started_room_ids
                    if insert_reading(connection, room_id, timestamp, occupancy, is_first):
                        started_room_ids.add(room_id)
                        self._paused_room_ids.discard(room_id)
                    else:
                        self._paused_room_ids.add(room_id)
        except HistoryError as error:
            self._set_error_message(f"cannot be written: {error}")
            return False
        self._pending_readings.clear()
        self._uptime_log.mark_saved()
        self._started_room_ids = started_room_ids
        self._paused_room_ids &= self._last_occupancies.keys()
        self._set_error_message(_OVERLAP_MESSAGE if self._paused_room_ids else None)
        return True

    def _set_error_message(self, error_message: str | None) -> None:
        if error_message and not self.error_message:
            logger.error("History: %s", error_message)
        self.error_message = error_message

    def _prune_history(self, now: float) -> None:
        try:
            with self._database.open_transaction() as connection:
                is_overdue = delete_expired_history(connection, self._history_days, now)
                has_future_rows = connection.execute(
                    "SELECT 1 FROM rooms WHERE EXISTS "
                    "(SELECT 1 FROM changes WHERE room = number AND time > ?)",
                    [now + 2 * MAX_GAP_SECONDS],
                ).fetchone()
            self._database.erase_journal()
        except HistoryError as error:
            logger.error("History: expired rows cannot be deleted: %s", error)
            return
        conditions = {_OVERDUE_MESSAGE: is_overdue, _FUTURE_ROWS_MESSAGE: has_future_rows}
        advice = [message for message, is_present in conditions.items() if is_present]
        for message in advice:
            if message not in self.advice:
                logger.warning("History: %s", message)
        self.advice = advice
