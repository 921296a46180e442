"""A multi-object tracker for heads that uses positions only, never appearance.

A detection continues a track by its distance, in head sizes, from where the track should be if it
kept its velocity or if it stood still. IoU is not used, because a small head moves by more than its
width between two frames.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray, Points
from headcount.core.box_ops import compute_box_sizes
from headcount.core.detections import Detections
from headcount.tracking import motion_model
from headcount.tracking.association import (
    Pairs,
    compute_isolation_mask,
    find_candidate_pairs,
    solve_assignment,
)
from headcount.tracking.motion_model import MotionStates, compute_lengths

TRACK_TIMEOUT_SECONDS = 7.0
MAX_LOW_CONFIDENCE_SECONDS = 30.0  # a track ends this long after its last confident detection
_MAX_EXTRAPOLATION_SECONDS = 2.5
_MAX_TENTATIVE_EXTRAPOLATION_SECONDS = 0.5
_MAX_STATIONARY_SPEED = 2.0  # head sizes per second
_STATIONARY_STD = 0.3  # head sizes
_MIN_HIT_COUNT, _MIN_CONFIDENT_COUNT = 3, 2  # detections that confirm a track

# Costs are negative log-likelihoods. A pair that costs more than a new track is not matched.
_NEW_TRACK_COST = 5.0
_STATIONARY_COST = 1.5
_LOW_CONFIDENCE_COST = 1.0
_MISSED_FRAME_COST = 0.5  # times the logarithm of the number of frames since the last detection
_SIZE_LOG_STD = 0.25
# A sudden start or turn is matched within these limits, in head sizes.
_MAX_MANEUVER_SPEED, _MAX_MANEUVER_DISTANCE, _MAX_MANEUVER_SIZE_LOG_RATIO = 10.0, 4.0, 0.3

_TRACK_DTYPE = np.dtype(
    [
        ("track_id", np.int64),
        ("motion", motion_model.MOTION_DTYPE),  # as of `last_seen_time`
        ("last_point", np.float64, 2),
        ("last_seen_time", np.float64),
        ("last_confident_time", np.float64),
        ("hit_count", np.int64),
        ("confident_count", np.int64),
        ("miss_count", np.int64),  # consecutive frames without a detection
    ]
)


@dataclass(frozen=True, eq=False)
class TrackerUpdate:
    """The tracks that were detected in one frame, as K parallel rows.

    Attributes:
        time: The frame's time in seconds.
        detections: All confident detections in their given order, followed by the low-confidence
            ones that continue a track.
        track_ids: They start at 1, as in MOTChallenge, and are never reused.
        confident_count: The number of confident `detections`.
        sizes: Smoothed head widths and heights, (K, 2).
        previous_points: Each track's previous detection; for a new track, this one.
        previous_times: The times of `previous_points`.
        is_confirmed: Whether the track has had enough detections to be taken for a person.
        is_stationary: Whether it moves at less than a third of walking speed.
        ended_ids: The tracks that ended before this frame. Each is listed once.
    """

    time: float
    detections: Detections
    track_ids: NDArray[np.int64]
    confident_count: int
    sizes: NDArray[np.float64]
    previous_points: Points
    previous_times: NDArray[np.float64]
    is_confirmed: BoolArray
    is_stationary: BoolArray
    ended_ids: frozenset[int]


class Tracker:
    """Tracks the heads of one camera, in boxes normalized to the frame's width and height."""

    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK_DTYPE)
        self._next_id = 1

    def update(
        self, time: float, detections: Detections, low_confidence: Detections
    ) -> TrackerUpdate:
        """Add the frame at `time`. `low_confidence` boxes continue tracks and never start one."""
        ended_ids = self._drop_expired(time)
        confident_count = len(detections)
        if len(low_confidence):
            is_isolated = compute_isolation_mask(low_confidence.get_boxes(), detections.get_boxes())
            detections = Detections.concatenate([detections, low_confidence[is_isolated]])
        points, sizes = detections.points, compute_box_sizes(detections.get_boxes())
        elapsed_seconds = time - self._tracks["last_seen_time"]
        predicted = motion_model.predict_states(self._tracks["motion"], elapsed_seconds)
        pairs, costs = self._compute_costs(points, sizes, predicted, elapsed_seconds)
        costs += _LOW_CONFIDENCE_COST * (pairs.rows >= confident_count)
        rows, columns = solve_assignment(pairs, costs - _NEW_TRACK_COST)
        track_indices = np.full(len(points), -1)
        track_indices[rows] = columns
        rows, columns = self._match_maneuvers(
            points, sizes, track_indices, confident_count, elapsed_seconds
        )
        if len(rows):  # their old velocity no longer applies
            track_indices[rows] = columns
            last_points = self._tracks["last_point"][columns]
            states = motion_model.create_states(last_points, predicted["size"][columns])
            predicted[columns] = motion_model.predict_states(states, elapsed_seconds[columns])
        rows = np.flatnonzero(track_indices >= 0)
        self._tracks["motion"][track_indices[rows]] = motion_model.correct_states(
            predicted[track_indices[rows]], points[rows], sizes[rows]
        )
        new_rows = np.flatnonzero(track_indices[:confident_count] < 0)
        if len(new_rows):
            track_indices[new_rows] = self._start_tracks(time, points[new_rows], sizes[new_rows])
        is_tracked = track_indices >= 0
        update = self._record_detections(
            time, detections[is_tracked], track_indices[is_tracked], confident_count
        )
        return replace(update, ended_ids=ended_ids)

    def _drop_expired(self, time: float) -> frozenset[int]:
        tracks = self._tracks
        elapsed_seconds = time - tracks["last_seen_time"]
        is_active = (
            (_can_extrapolate(tracks, elapsed_seconds) | _can_be_stationary(tracks))
            & (elapsed_seconds < TRACK_TIMEOUT_SECONDS)
            & (time - tracks["last_confident_time"] < MAX_LOW_CONFIDENCE_SECONDS)
        )
        self._tracks = tracks[is_active]
        return frozenset(tracks["track_id"][~is_active].tolist())

    def _compute_costs(
        self,
        points: Points,
        sizes: NDArray[np.float64],
        predicted: MotionStates,
        elapsed_seconds: NDArray[np.float64],
    ) -> tuple[Pairs, NDArray[np.float64]]:
        """Return candidate pairs, each with the cost of its cheaper motion hypothesis."""
        tracks = self._tracks
        # Axis 0 of these three arrays is the hypothesis: constant velocity, then stationary.
        anchors = np.stack([predicted["position"], tracks["last_point"]])
        variances = np.full((2, len(tracks)), _STATIONARY_STD**2)
        variances[0] = motion_model.compute_innovation_variance(predicted)
        base_costs = np.log(variances) + _MISSED_FRAME_COST * np.log1p(tracks["miss_count"])
        base_costs[0, ~_can_extrapolate(tracks, elapsed_seconds)] = np.inf
        base_costs[1] += np.where(_can_be_stationary(tracks), _STATIONARY_COST, np.inf)

        rows, columns = pairs = find_candidate_pairs(points, anchors, predicted["size"])
        track_sizes = predicted["size"][columns]
        distances = compute_lengths((points[rows] - anchors[:, columns]) / track_sizes)
        motion_costs = base_costs[:, columns] + distances**2 / (2 * variances[:, columns])
        size_errors = np.log(sizes[rows] / track_sizes).mean(axis=1) / _SIZE_LOG_STD
        return pairs, motion_costs.min(axis=0) + size_errors**2 / 2

    def _match_maneuvers(
        self,
        points: Points,
        sizes: NDArray[np.float64],
        track_indices: NDArray[np.intp],
        confident_count: int,
        elapsed_seconds: NDArray[np.float64],
    ) -> Pairs:
        """Pair the leftover confident detections with tracks that were just lost nearby."""
        tracks, free_rows = self._tracks, np.flatnonzero(track_indices[:confident_count] < 0)
        if not len(free_rows):
            return Pairs(free_rows, free_rows)
        is_free = (tracks["miss_count"] == 0) & _is_confirmed(tracks)
        is_free[track_indices[track_indices >= 0]] = False
        free_columns, track_sizes = np.flatnonzero(is_free), tracks["motion"]["size"]
        anchors = tracks["last_point"][None, free_columns]
        pairs = find_candidate_pairs(points[free_rows], anchors, track_sizes[free_columns])
        rows, columns = free_rows[pairs.rows], free_columns[pairs.columns]
        offsets = (points[rows] - tracks["last_point"][columns]) / track_sizes[columns]
        radii = _STATIONARY_STD + _MAX_MANEUVER_SPEED * elapsed_seconds[columns]
        costs = compute_lengths(offsets) - radii.clip(max=_MAX_MANEUVER_DISTANCE)
        size_errors = abs(np.log(sizes[rows] / track_sizes[columns]).mean(axis=1))
        costs[size_errors > _MAX_MANEUVER_SIZE_LOG_RATIO] = np.inf
        return solve_assignment(Pairs(rows, columns), costs)

    def _start_tracks(
        self, time: float, points: Points, sizes: NDArray[np.float64]
    ) -> NDArray[np.intp]:
        """Append a track per point, and return their indices."""
        tracks = np.zeros(len(points), _TRACK_DTYPE)
        tracks["track_id"] = self._next_id + np.arange(len(points))
        tracks["motion"] = motion_model.create_states(points, sizes)
        tracks["last_point"], tracks["last_seen_time"] = points, time
        self._next_id += len(points)
        self._tracks = np.concatenate([self._tracks, tracks], dtype=_TRACK_DTYPE)
        return np.arange(len(self._tracks) - len(points), len(self._tracks))

    def _record_detections(
        self, time: float, detections: Detections, indices: NDArray[np.intp], confident_count: int
    ) -> TrackerUpdate:
        tracks, confident_indices = self._tracks, indices[:confident_count]
        previous_points = tracks["last_point"][indices]
        previous_times = tracks["last_seen_time"][indices]
        tracks["last_point"][indices], tracks["last_seen_time"][indices] = detections.points, time
        tracks["last_confident_time"][confident_indices] = time
        tracks["hit_count"][indices] += 1
        tracks["confident_count"][confident_indices] += 1
        tracks["miss_count"] += 1
        tracks["miss_count"][indices] = 0
        return TrackerUpdate(
            time,
            detections,
            tracks["track_id"][indices],
            confident_count,
            tracks["motion"]["size"][indices],
            previous_points,
            previous_times,
            _is_confirmed(tracks)[indices],
            _is_stationary(tracks)[indices],
            ended_ids=frozenset(),
        )


def _is_confirmed(tracks: NDArray[np.void]) -> BoolArray:
    has_enough_hits = tracks["hit_count"] >= _MIN_HIT_COUNT
    return np.asarray(has_enough_hits & (tracks["confident_count"] >= _MIN_CONFIDENT_COUNT))


def _is_stationary(tracks: NDArray[np.void]) -> BoolArray:
    return motion_model.compute_speeds(tracks["motion"]) <= _MAX_STATIONARY_SPEED


def _can_extrapolate(tracks: NDArray[np.void], elapsed_seconds: NDArray[np.float64]) -> BoolArray:
    """A tentative track has no reliable velocity, so its search radius soon covers other heads."""
    is_eligible = (
        _is_confirmed(tracks)
        | (tracks["miss_count"] == 0)
        | (elapsed_seconds <= _MAX_TENTATIVE_EXTRAPOLATION_SECONDS)
    )
    return np.asarray(is_eligible & (elapsed_seconds <= _MAX_EXTRAPOLATION_SECONDS))


def _can_be_stationary(tracks: NDArray[np.void]) -> BoolArray:
    """A head that appears where a walker vanished is someone else, as in a doorway."""
    return np.asarray(_is_stationary(tracks) | (tracks["miss_count"] == 0))
