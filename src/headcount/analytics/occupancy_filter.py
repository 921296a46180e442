"""From tracks to a stable occupancy.

The median of the gap-filled counts over two seconds removes brief false positives and misses. The
occupancy is the maximum of that median over the hold time, so an arrival counts at once and a
departure only when it has lasted.
"""

from collections import Counter, deque
from itertools import chain, count
from statistics import median_high

import numpy as np

from headcount.analytics.gap_filling import fill_gaps
from headcount.analytics.occupant import Occupant, OccupiedFrame
from headcount.core.array_types import BoolArray, Points
from headcount.errors import UsageError
from headcount.tracking.tracker import TRACK_TIMEOUT_SECONDS, TrackerUpdate

DEFAULT_HOLD_SECONDS, MAX_HOLD_SECONDS = 8.0, 600.0
_MEDIAN_DELAY_SECONDS = 1.0  # half of the median's window, and so a part of the hold time
_WINDOW_TOLERANCE = 1.05  # keeps the frame at the start of the window despite timestamp jitter
_TIME_EPSILON = 1e-6  # absorbs rounding errors in differences of frame times
_MIN_HIT_BALANCE = -1  # an occupant with a lower balance is dropped
_POSITION_HYSTERESIS = 0.3  # in head sizes; a smaller move is jitter, and must not change the zone
_MIN_AGE_SECONDS = 3.0  # low-confidence detections count only for an occupant of this age


def validate_hold(hold_seconds: float) -> None:
    if not 0 <= hold_seconds <= MAX_HOLD_SECONDS:
        raise UsageError(f"hold must be from 0 to {MAX_HOLD_SECONDS:g} seconds, got {hold_seconds}")


class OccupancyFilter:
    """Consumes every update of one `Tracker`. A departure shows after `hold_seconds`."""

    def __init__(self, hold_seconds: float = DEFAULT_HOLD_SECONDS) -> None:
        validate_hold(hold_seconds)
        median_delay = min(hold_seconds, _MEDIAN_DELAY_SECONDS)
        self._median_seconds = 2 * median_delay * _WINDOW_TOLERANCE
        # Gap filling revises the last `TRACK_TIMEOUT_SECONDS`. Older results are final, so the
        # rest of a longer hold needs only their peaks.
        self._revisable_hold_seconds = min(hold_seconds - median_delay, TRACK_TIMEOUT_SECONDS)
        self._final_hold_seconds = hold_seconds - median_delay - self._revisable_hold_seconds
        self._peaks: deque[tuple[float, list[Occupant]]] = deque()  # in descending size
        self._occupants: dict[int, Occupant] = {}  # by track ID, oldest first
        self._occupant_ids = count()
        self._history: deque[OccupiedFrame] = deque()
        self._medians: deque[int] = deque()  # of the window that ends at each frame of the history
        self._start_time = 0.0

    def update(self, tracking: TrackerUpdate, is_counted: BoolArray) -> Points:
        """Return the occupants' positions. `is_counted` selects the rows of `tracking` to use."""
        time = tracking.time
        self._drop_expired(time)
        present_occupants = self._find_present_occupants(tracking, is_counted)
        revised_since = min(
            (occupant.last_seen_time for occupant in present_occupants), default=time
        )
        self._add_frame(time, present_occupants)
        occupants = self._rank_occupants()[: self._compute_occupancy(revised_since)]
        occupants = self._extend_hold(time, occupants)
        return np.reshape([occupant.position for occupant in occupants], (-1, 2))

    def _drop_expired(self, time: float) -> None:
        cutoff_time = time - TRACK_TIMEOUT_SECONDS - self._median_seconds
        while self._history and self._history[0].time <= cutoff_time:
            self._history.popleft()
            self._medians.popleft()
        self._occupants = {
            track_id: occupant
            for track_id, occupant in self._occupants.items()
            if occupant.hit_balance >= _MIN_HIT_BALANCE
            and time - occupant.last_seen_time < TRACK_TIMEOUT_SECONDS
        }

    def _find_present_occupants(
        self, tracking: TrackerUpdate, is_counted: BoolArray
    ) -> set[Occupant]:
        """Return the occupant of each counted track, adding those that are new."""
        time, points, track_ids = tracking.time, tracking.detections.points, tracking.track_ids
        present_occupants: dict[int, Occupant] = {}
        rows = np.flatnonzero(is_counted)
        for row, track_id in zip(rows.tolist(), track_ids[rows].tolist(), strict=True):
            occupant = self._occupants.get(track_id)
            if row < tracking.confident_count:
                if occupant is None:
                    position = points[row].copy()  # a view would keep `points` alive
                    occupant = Occupant(next(self._occupant_ids), position, time, time, time, time)
                    self._occupants[track_id] = occupant
                occupant.last_confident_time, present_occupants[row] = time, occupant
            elif (
                occupant and occupant.last_confident_time - occupant.start_time >= _MIN_AGE_SECONDS
            ):
                present_occupants[row] = occupant
        rows = np.fromiter(present_occupants, np.intp)
        offsets = points[rows] - np.reshape(
            [other_occupant.position for other_occupant in present_occupants.values()], (-1, 2)
        )
        has_moved = (abs(offsets) > _POSITION_HYSTERESIS * tracking.sizes[rows]).any(axis=1)
        for row in rows[has_moved].tolist():
            present_occupants[row].position, present_occupants[row].last_move_time = (
                points[row].copy(),
                time,
            )
        return set(present_occupants.values())

    def _add_frame(self, time: float, present_occupants: set[Occupant]) -> None:
        for duplicate in fill_gaps(self._history, present_occupants):
            duplicate.hit_balance = _MIN_HIT_BALANCE - 1
        for occupant in self._occupants.values():
            if occupant in present_occupants:
                occupant.hit_balance += 1
                occupant.last_seen_time = time
            else:
                occupant.hit_balance -= 1
        if not self._history:
            self._start_time = time
        self._history.append(OccupiedFrame(time, present_occupants))
        self._medians.append(0)

    def _compute_occupancy(self, revised_since: float) -> int:
        times = np.array([frame.time for frame in self._history])
        counts = [len(frame.occupants) for frame in self._history]
        window_starts = np.searchsorted(times, times - self._median_seconds).tolist()
        earliest_starts = np.searchsorted(times, times - 2 * self._median_seconds).tolist()
        for index in np.flatnonzero(times >= revised_since).tolist():
            # A held value needs confirmation, so at low frame rates the window grows to 3 frames.
            start = max(earliest_starts[index], min(window_starts[index], index - 2))
            self._medians[index] = median_high(counts[start : index + 1])
        # The first windows have too few frames for their medians to be held.
        hold_start = max(
            times[-1] - self._revisable_hold_seconds, self._start_time + self._median_seconds / 2
        )
        held_medians = np.array(self._medians)[times > hold_start].tolist()
        return max([*held_medians, median_high(counts[window_starts[-1] :])])

    def _rank_occupants(self) -> list[Occupant]:
        """Order occupants by whether they are in most recent frames, and then by hit balance."""
        history = self._history
        window_start = history[-1].time - self._median_seconds
        window = [frame.occupants for frame in history if frame.time >= window_start]
        frame_counts = Counter(chain.from_iterable(window))
        peak_frame = max(reversed(history), key=lambda frame: len(frame.occupants))

        def compute_rank(occupant: Occupant) -> tuple[bool, int, int]:
            is_in_majority = 2 * frame_counts[occupant] >= len(window)
            return is_in_majority, occupant.hit_balance, occupant.occupant_id

        candidates = {*self._occupants.values(), *peak_frame.occupants}
        return sorted(candidates, key=compute_rank, reverse=True)

    def _extend_hold(self, time: float, occupants: list[Occupant]) -> list[Occupant]:
        """Add departed occupants, up to the peak occupancy of the last `_final_hold_seconds`."""
        peaks = self._peaks
        while peaks and time - peaks[0][0] > self._final_hold_seconds + _TIME_EPSILON:
            peaks.popleft()
        peak = peaks[0][1] if peaks else []
        if time - self._start_time > self._median_seconds / 2:
            while peaks and len(peaks[-1][1]) <= len(occupants):
                peaks.pop()
            peaks.append((time, occupants))
        return [*dict.fromkeys([*occupants, *peak])][: max(len(occupants), len(peak))]
