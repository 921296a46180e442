"""Counting the tracks that pass a line.

Each step of a track is intersected with the line, so a step of any length counts and a path around
the line's end does not. Intersections are summed with their signs while the head is within a margin
of the line, and the net result is counted when the head leaves that margin.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headcount.analytics.line_geometry import compute_line_distances, intersect_steps
from headcount.core.array_types import Points
from headcount.core.events import Crossing, Direction
from headcount.tracking.motion_model import compute_lengths
from headcount.tracking.tracker import TrackerUpdate

MAX_FRAME_GAP_SECONDS = 2.0  # after a longer time without a frame, crossings may have been missed
_MARGIN = 1.0  # in head sizes; swaying within it is no crossing
# The pending result of a head that stood on the line passes to a track that replaces its own.
_MIN_STANDING_SECONDS, _HANDOVER_TIMEOUT_SECONDS, _HANDOVER_DISTANCE = 1.5, 60.0, 2.0


@dataclass(eq=False, slots=True)
class _Passage:
    """The state of a track since it was last clear of the line."""

    start_time: float
    has_been_clear: bool
    last_seen_time: float
    last_point: NDArray[np.float64]
    net_count: int = 0  # inward minus outward intersections
    crossing_time: float = 0
    is_confirmed: bool = False
    has_ended: bool = False

    @property
    def is_standing(self) -> bool:
        return self.last_seen_time - self.start_time >= _MIN_STANDING_SECONDS


class LineCounter:
    """Consumes every update of one `Tracker`. `vertices` are in the tracker's coordinates."""

    def __init__(self, name: str, vertices: Points) -> None:
        self.name = name
        self.totals: dict[str, int] = {"in": 0, "out": 0}
        self._vertices = vertices
        self._passages: dict[int, _Passage] = {}  # by track ID
        self._last_time = self._flush_time = -np.inf

    def update(self, tracking: TrackerUpdate) -> list[Crossing]:
        """Return the crossings that this frame completes."""
        time, points = tracking.time, tracking.detections.points
        self._last_time = time
        crossings = self._resolve_ended_tracks(time, tracking.ended_ids)
        if not len(points):
            return crossings
        is_in_margin = compute_line_distances(self._vertices, points, tracking.sizes) < _MARGIN
        net_counts, fractions = intersect_steps(self._vertices, tracking.previous_points, points)
        net_counts[tracking.previous_times <= self._flush_time] = 0
        track_ids = tracking.track_ids.tolist()
        detected_ids = set(track_ids)
        is_pending = [track_id in self._passages for track_id in track_ids]
        for row in np.flatnonzero(is_in_margin | (net_counts != 0) | is_pending).tolist():
            track_id, previous_time = track_ids[row], float(tracking.previous_times[row])
            passage = self._passages.get(track_id) or self._start_passage(
                tracking, row, detected_ids
            )
            if net_counts[row]:
                passage.net_count += int(net_counts[row])
                passage.crossing_time = previous_time + fractions[row] * (time - previous_time)
            passage.last_seen_time, passage.last_point = time, points[row].copy()
            passage.is_confirmed |= bool(tracking.is_confirmed[row])
            passage.has_been_clear |= not is_in_margin[row]
            if passage.is_confirmed and not is_in_margin[row]:
                crossings += self._resolve_passage(track_id)
        return crossings

    def flush(self) -> list[Crossing]:
        """At a gap or at the end, count the heads that are past the line but within its margin.

        No later step that spans the gap is counted.
        """
        self._flush_time = self._last_time
        return [
            crossing
            for track_id in [*self._passages]
            for crossing in self._resolve_passage(track_id)
        ]

    def _start_passage(self, tracking: TrackerUpdate, row: int, detected_ids: set[int]) -> _Passage:
        time, point, size = tracking.time, tracking.previous_points[row], tracking.sizes[row]
        was_in_margin = compute_line_distances(self._vertices, point[None], size[None])[0] < _MARGIN
        passage = self._take_over_passage(tracking, row, detected_ids) if was_in_margin else None
        passage = passage or _Passage(time, not was_in_margin, time, point)
        self._passages[int(tracking.track_ids[row])] = passage
        return passage

    def _take_over_passage(
        self, tracking: TrackerUpdate, row: int, detected_ids: set[int]
    ) -> _Passage | None:
        """Remove and return the nearest passage of a standing head that is no longer detected."""
        point = tracking.previous_points[row]
        distances = {
            track_id: float(compute_lengths((passage.last_point - point) / tracking.sizes[row]))
            for track_id, passage in self._passages.items()
            if track_id not in detected_ids and passage.is_standing
        }
        if min(distances.values(), default=np.inf) > _HANDOVER_DISTANCE:
            return None
        passage = self._passages.pop(min(distances, key=distances.__getitem__))
        (net_count,), _ = intersect_steps(self._vertices, passage.last_point[None], point[None])
        if net_count:
            passage.net_count += int(net_count)
            passage.crossing_time = tracking.time
        passage.has_ended = False
        return passage

    def _resolve_ended_tracks(self, time: float, ended_ids: frozenset[int]) -> list[Crossing]:
        """Count the heads that vanished just past the line, as they do behind a door."""
        crossings = []
        for track_id, passage in [*self._passages.items()]:
            passage.has_ended |= track_id in ended_ids
            timeout = _HANDOVER_TIMEOUT_SECONDS if passage.is_standing else 0
            if passage.has_ended and time - passage.last_seen_time >= timeout:
                crossings += self._resolve_passage(track_id)
        return crossings

    def _resolve_passage(self, track_id: int) -> list[Crossing]:
        passage = self._passages.pop(track_id)
        if not (passage.net_count and passage.is_confirmed and passage.has_been_clear):
            return []
        direction: Direction = "in" if passage.net_count > 0 else "out"
        self.totals[direction] += 1
        return [Crossing(self.name, direction, float(passage.crossing_time), track_id)]
