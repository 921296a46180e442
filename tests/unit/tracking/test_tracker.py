import tracemalloc

import numpy as np
import pytest

from headcount.tracking.tracker import Tracker
from test_support.tracking import HEAD_SIZE, make_detections, make_grid_points

ALL_FRAME_RATES = pytest.mark.parametrize("fps", [5, 10, 30])


def track_points(tracker, time, points, low_confidence_points=()):
    return tracker.update(time, make_detections(points), make_detections(low_confidence_points))


def collect_track_ids(get_points, duration, fps):
    """Return the distinct tuples of track IDs over all frames that have a head."""
    tracker, times = Tracker(), np.arange(0, duration, 1 / fps)
    return {
        tuple(track_points(tracker, frame_time, get_points(frame_time)).track_ids.tolist())
        for frame_time in times
    } - {()}


def test_track_ids_follow_heads_in_any_detection_order():
    tracker, points = Tracker(), make_grid_points(3)
    assert track_points(tracker, 0, points).track_ids.tolist() == [1, 2, 3]
    assert track_points(tracker, 0.5, points[::-1] + 5).track_ids.tolist() == [3, 2, 1]


def test_detection_beyond_walking_distance_starts_new_track():
    tracker = Tracker()
    track_points(tracker, 0, [(0, 0)])
    assert track_points(tracker, 0.5, [(12 * HEAD_SIZE, 0)]).track_ids.tolist() == [2]


def test_distant_detection_does_not_continue_stationary_track():
    assert collect_track_ids(lambda time: [(5 * HEAD_SIZE * (time > 3), 0)], 4, 2) == {(1,), (2,)}


@ALL_FRAME_RATES
@pytest.mark.parametrize("heads_per_second", [7, 14])
def test_fast_head_keeps_its_track(fps, heads_per_second):
    speed = heads_per_second * HEAD_SIZE
    assert collect_track_ids(lambda time: [(speed * time, 0)], 2, fps) == {(1,)}


@ALL_FRAME_RATES
def test_head_keeps_track_through_sudden_start_and_turn(fps):
    ids = collect_track_ids(lambda time: [(np.interp(time, [1, 2, 3], [0, 270, 0]), 0)], 4, fps)
    assert ids == {(1,)}


@ALL_FRAME_RATES
def test_heads_that_pass_each_other_keep_their_tracks(fps):
    ids = collect_track_ids(lambda time: [(200 * time, 0), (630 - 200 * time, 8)], 3, fps)
    assert ids == {(1, 2)}


@ALL_FRAME_RATES
def test_walker_keeps_track_through_occlusion(fps):
    assert collect_track_ids(
        lambda frame_time: [] if 1 < frame_time < 2.5 else [(200 * frame_time, 0)], 3, fps
    ) == {(1,)}


@pytest.mark.parametrize(("hidden_seconds", "expected"), [(6, {(1,)}), (8, {(1,), (2,)})])
def test_stationary_track_ends_after_timeout(hidden_seconds, expected):
    ids = collect_track_ids(
        lambda frame_time: [] if 2 < frame_time < 2 + hidden_seconds else [(0, 0)], 11, 5
    )
    assert ids == expected


def test_head_that_appears_where_walker_vanished_gets_new_track():
    ids = collect_track_ids(
        lambda frame_time: (
            [] if 2 < frame_time < 3 else [(200 * min(frame_time, 5 - frame_time), 0)]
        ),
        4,
        10,
    )
    assert ids == {(1,), (2,)}


def test_low_confidence_detection_continues_track_but_starts_none():
    tracker = Tracker()
    track_points(tracker, 0, [(0, 0)])
    tracking = track_points(tracker, 0.1, [], [(500, 0), (10, 0)])
    assert (tracking.track_ids.tolist(), tracking.confident_count) == ([1], 0)
    assert tracking.detections.points.tolist() == [[10, 0]]


def test_ended_track_is_listed_once():
    tracker = Tracker()
    track_points(tracker, 0, [(0, 0)])
    assert [track_points(tracker, time, []).ended_ids for time in (1, 8, 9)] == [set(), {1}, set()]


def test_memory_is_linear_in_head_count():
    tracker, points = Tracker(), make_grid_points(4_000, column_count=80)
    track_points(tracker, 0, points)
    tracemalloc.start()
    tracking = track_points(tracker, 0.5, points + 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2_000 * len(points)  # a distance matrix has 32,000 bytes per head
    assert tracking.track_ids.tolist() == [*range(1, len(points) + 1)]
