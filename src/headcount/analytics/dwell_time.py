"""How long each track stays in each zone."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from headcount.core.array_types import BoolArray
from headcount.core.events import DwellStatistics, Stay
from headcount.tracking.tracker import TRACK_TIMEOUT_SECONDS, TrackerUpdate

STAY_TIMEOUT_SECONDS = TRACK_TIMEOUT_SECONDS  # for a stationary head that is no longer detected
_EXIT_TIMEOUT_SECONDS = 2.5  # for a head that was last seen walking, or outside the zone
_MIN_STAY_SECONDS = 1.0  # a shorter one is a false detection, or a head that touched the zone
_HANDOVER_DISTANCE = 4.0  # in head sizes; a queue advances this far while someone is hidden


class DurationHistogram:
    """Durations rounded to three significant digits, so that memory is bounded."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()

    def add(self, seconds: float) -> None:
        self.counts[float(f"{round(seconds, 1):.3g}")] += 1

    def compute_quantile(self, fraction: float) -> float | None:
        """Interpolate linearly, as `numpy.quantile` does. Without durations, return None."""
        if not self.counts:
            return None
        durations, counts = np.transpose(sorted(self.counts.items()))
        rank = fraction * (counts.sum() - 1)
        lower, upper = durations[counts.cumsum().searchsorted([rank // 1, np.ceil(rank)], "right")]
        return round(float(lower + (upper - lower) * (rank % 1)), 1)


@dataclass(eq=False, slots=True)
class _OpenStay:
    start_time: float
    last_seen_time: float
    first_point: list[float] | None  # None if the track came from outside the zone
    last_point: list[float]
    is_confirmed: bool = False
    is_stationary: bool = False
    is_outside: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.is_confirmed and self.is_stationary and not self.is_outside


class DwellTimer:
    """Times the stays in one zone. Consumes every update of one `Tracker`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stays: dict[int, _OpenStay] = {}  # by track ID
        self._histogram, self._finished_statistics = DurationHistogram(), DwellStatistics()
        self._last_time = -np.inf

    def update(self, tracking: TrackerUpdate, is_inside: BoolArray) -> list[Stay]:
        """Return the stays that this frame finishes. `is_inside` selects rows of `tracking`."""
        time = tracking.time
        finished_stays = self.flush() if time - self._last_time >= STAY_TIMEOUT_SECONDS else []
        self._last_time = time
        newly_confirmed = []
        for row in np.flatnonzero(is_inside).tolist():
            track_id, point = int(tracking.track_ids[row]), tracking.detections.points[row].tolist()
            first_point = point if tracking.previous_times[row] == time else None
            stay = self._stays.setdefault(track_id, _OpenStay(time, time, first_point, point))
            stay.last_seen_time, stay.last_point, stay.is_outside = time, point, False
            stay.is_stationary = bool(tracking.is_stationary[row])
            if tracking.is_confirmed[row] and not stay.is_confirmed:
                stay.is_confirmed = True
                newly_confirmed.append(stay)
        for track_id in self._stays.keys() & set(tracking.track_ids[~is_inside].tolist()):
            self._stays[track_id].is_outside = True
        self._merge_interrupted_stays(newly_confirmed, tracking)
        finished_ids = [
            track_id
            for track_id, stay in self._stays.items()
            if time - stay.last_seen_time
            >= (STAY_TIMEOUT_SECONDS if stay.is_waiting else _EXIT_TIMEOUT_SECONDS)
        ]
        return finished_stays + self._finish_stays(finished_ids)

    def finish_departed(self) -> list[Stay]:
        """Finish the stays of heads that are gone, without waiting for their timeouts."""
        cutoff_time = self._last_time - _MIN_STAY_SECONDS
        return self._finish_stays(
            [
                track_id
                for track_id, stay in self._stays.items()
                if stay.is_outside or stay.last_seen_time <= cutoff_time
            ]
        )

    def flush(self) -> list[Stay]:
        """At a gap in the video, also discard the other stays, whose end is unknown."""
        finished_stays = self.finish_departed()
        self._stays.clear()
        return finished_stays

    def get_statistics(self) -> DwellStatistics:
        durations = [
            round(stay.last_seen_time - stay.start_time, 1)
            for stay in self._stays.values()
            if stay.is_confirmed and not stay.is_outside
        ]
        return self._finished_statistics._replace(present=tuple(sorted(durations, reverse=True)))

    def _merge_interrupted_stays(self, stays: list[_OpenStay], tracking: TrackerUpdate) -> None:
        """Join each of `stays` that began inside the zone to that of a head lost nearby."""
        stays = [stay for stay in stays if stay.first_point]
        if not stays:
            return
        lost_ids = [
            track_id
            for track_id, stay in self._stays.items()
            if stay.is_waiting and stay.last_seen_time < tracking.time
        ]
        if not lost_ids:
            return
        unit = np.median(tracking.sizes, axis=0)
        tree = KDTree(np.array([self._stays[track_id].last_point for track_id in lost_ids]) / unit)
        distances, indices = tree.query(np.array([stay.first_point for stay in stays]) / unit)
        for row in np.argsort(distances, kind="stable").tolist():
            stay, lost_id = stays[row], lost_ids[indices[row]]
            lost_stay = self._stays.get(lost_id)
            if (
                lost_stay
                and distances[row] <= _HANDOVER_DISTANCE
                and lost_stay.last_seen_time < stay.start_time
            ):
                stay.start_time = self._stays.pop(lost_id).start_time

    def _finish_stays(self, track_ids: list[int]) -> list[Stay]:
        finished_stays = []
        for track_id in track_ids:
            stay = self._stays.pop(track_id)
            if stay.is_confirmed and stay.last_seen_time - stay.start_time >= _MIN_STAY_SECONDS:
                finished_stays.append(
                    Stay(self.name, stay.start_time, stay.last_seen_time, track_id)
                )
                self._histogram.add(finished_stays[-1].seconds)
        if finished_stays:
            self._finished_statistics = DwellStatistics(
                finished=self._histogram.counts.total(),
                median=self._histogram.compute_quantile(0.5),
                p90=self._histogram.compute_quantile(0.9),
            )
        return finished_stays
