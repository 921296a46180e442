import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.analytics.occupancy_filter import OccupancyFilter
from headcount.analytics.zones import Zones
from headcount.errors import UsageError
from headcount.tracking.tracker import Tracker
from test_support.tracking import make_detections, make_grid_points

ALL_INTERVALS = pytest.mark.parametrize("interval", [0.04, 0.2, 0.5, 1])


def filter_positions(
    get_points, duration, interval, get_low_confidence=lambda time: [], hold_seconds=8
):
    tracker, occupancy_filter = Tracker(), OccupancyFilter(hold_seconds)
    times, positions = np.arange(0, duration, interval), []
    for time in times:
        detections = make_detections(get_points(time))
        tracking = tracker.update(time, detections, make_detections(get_low_confidence(time)))
        positions.append(occupancy_filter.update(tracking, np.ones(len(tracking.track_ids), bool)))
    return times, positions


def filter_points(get_points, duration, interval, get_low_confidence=lambda time: []):
    times, positions = filter_positions(get_points, duration, interval, get_low_confidence)
    return times, np.array([*map(len, positions)])


def filter_counts(get_count, duration, interval):
    return filter_points(lambda time: make_grid_points(int(get_count(time))), duration, interval)


@ALL_INTERVALS
@pytest.mark.parametrize("initial_count", [0, 4])
def test_occupancy_follows_arrival_and_departure(interval, initial_count):
    times, counts = filter_counts(lambda time: initial_count + (10.01 < time < 30.01), 50, interval)
    assert (counts[times <= 10] == initial_count).all()
    assert (counts[(times >= 12.01) & (times <= 30)] == initial_count + 1).all()
    assert (counts[times >= 40] == initial_count).all()


@pytest.mark.parametrize("interval", [0.1, 0.5])
@pytest.mark.parametrize("people_count", [1, 6, 30])
def test_occupancy_is_stable_with_20_percent_missed_detections(interval, people_count):
    rng = np.random.default_rng(people_count)

    def get_points(time):
        points = make_grid_points(people_count)[rng.random(people_count) > 0.2]
        return points + rng.normal(0, 1.5, points.shape)

    times, counts = filter_points(get_points, 120, interval)
    assert (counts[times > 8] == people_count).all()


@ALL_INTERVALS
def test_brief_occlusion_is_ignored(interval):
    _, counts = filter_counts(lambda time: 1 if 10 < time < 15 else 3, 30, interval)
    assert (counts == 3).all()


@ALL_INTERVALS
def test_brief_false_positive_is_ignored(interval):
    _, counts = filter_counts(lambda time: 3.99 < time % 5 < 4.6, 30, interval)
    assert not counts.any()


def test_gap_between_stray_detections_is_not_filled():
    assert not filter_counts(lambda time: time in (5, 6.5), 20, 0.5)[1].any()


def test_unconfirmed_detection_is_not_held():
    _, counts = filter_counts(lambda time: time == 8, 20, 2)
    assert counts.tolist() == [0, 0, 0, 0, 1, 1, 0, 0, 0, 0]


def test_occupancy_is_held_at_low_frame_rates():
    assert filter_counts(lambda time: time % 6 == 0, 60, 3)[1].all()


def test_occupant_positions_are_stable():
    left, right = [(0, 0), (0, 60)], [(500, 0)]
    times, positions = filter_positions(
        lambda time: left[:1] + right if time == 5 else left if time < 10 else right, 25, 0.5
    )
    for time, points in zip(times, positions, strict=True):
        assert (points[:, 0] > 250).sum() == (time >= 11) or 10 <= time < 11


def test_head_that_jitters_on_zone_edge_stays_in_its_zone():
    polygons = {"left": (0, 50), "right": (50, 100)}
    zones = Zones(
        size=(100, 100),
        zones=[
            {"name": name, "polygon": [(x1, 0), (x2, 0), (x2, 100), (x1, 100)]}
            for name, (x1, x2) in polygons.items()
        ],
    )
    _, positions = filter_positions(lambda time: [(52.25 if time % 1 else 47.75, 50)], 20, 0.5)
    assert all(
        zones.count_per_zone(points / 100) == {"left": 1, "right": 0} for points in positions
    )


def test_false_positive_in_first_frame_is_not_held():
    times, counts = filter_counts(lambda time: time == 0, 10, 0.1)
    assert not counts[times > 0.5].any()


@ALL_INTERVALS
@pytest.mark.parametrize("motion", ["camera_shake", "leaning", "walking"])
def test_motion_adds_no_occupants(interval, motion):
    rng = np.random.default_rng(0)
    get_offset = {
        "camera_shake": lambda time: rng.uniform(-40, 40, 2) if 10 < time < 14 else 0,
        "leaning": lambda time: (time > 10 and time % 6 < 3) * np.array([0, 45]),
        "walking": lambda time: np.array([200 * abs(time % 8 - 4), 0]),
    }[motion]
    _, counts = filter_points(lambda time: make_grid_points(5) + get_offset(time), 40, interval)
    assert (counts == 5).all()


def test_low_confidence_detection_extends_occupancy_but_never_raises_it():
    times, counts = filter_points(
        lambda time: make_grid_points(int(time < 10)), 60, 0.5, lambda time: make_grid_points(2)
    )
    assert (counts[times < 40] == 1).all() and not counts[times > 50].any()


def test_frames_minutes_apart_are_independent():
    expected = [2, 0, 5, 1]
    assert filter_counts(lambda time: expected[round(time / 60)], 200, 60)[1].tolist() == expected


@settings(max_examples=50)
@given(st.lists(st.sets(st.integers(0, 5)), min_size=1, max_size=40), st.sampled_from([0.1, 0.7]))
def test_occupancy_is_between_minimum_count_and_distinct_head_count(head_indices, interval):
    _, counts = filter_points(
        lambda time: make_grid_points(6)[sorted(head_indices[round(time / interval)])],
        (len(head_indices) - 0.5) * interval,
        interval,
    )
    assert counts[0] == len(head_indices[0])
    assert min(map(len, head_indices)) <= counts.min()
    assert counts.max() <= len(set().union(*head_indices))


def test_alternating_missed_detections_are_filled():
    _, counts = filter_points(
        lambda time: np.delete(make_grid_points(3), int(time) % 3 if time > 3 else [], 0), 30, 1
    )
    assert (counts == 3).all()


def test_camera_shake_in_crowd_does_not_raise_occupancy():
    points = make_grid_points(1_500, column_count=50)
    _, counts = filter_points(lambda time: points + 30 * (3 <= time <= 4), 7, 1)
    assert (counts == len(points)).all()


def test_position_ignores_jitter_and_follows_movement():
    _, positions = filter_positions(lambda time: [([0, 4, -4, 12][int(time)], 0)], 4, 1)
    assert [points[0, 0] for points in positions] == [0, 0, 0, 12]


@pytest.mark.parametrize("hold_seconds", [0, 0.5, 3, 8, 20])
def test_departure_shows_after_hold_time(hold_seconds):
    times, positions = filter_positions(
        lambda time: make_grid_points(1 + (time < 5)), 28, 0.2, hold_seconds=hold_seconds
    )
    counts = np.array([*map(len, positions)])
    assert (counts[times < 4.9 + hold_seconds - 0.2] == 2).all()
    assert (counts[times > 4.9 + hold_seconds + 0.2] == 1).all()


@pytest.mark.parametrize("hold_seconds", [-1, 601, float("nan")])
def test_invalid_hold_is_rejected(hold_seconds):
    with pytest.raises(UsageError, match="hold must be from 0 to 600 seconds"):
        OccupancyFilter(hold_seconds)
