from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as PolygonPath

from headcount.analytics.line_counter import LineCounter
from headcount.analytics.line_geometry import intersect_steps
from headcount.tracking.tracker import Tracker
from test_support.tracking import (
    analyze_path,
    combine_paths,
    hide_path,
    make_detections,
    make_path,
    make_zones,
)

ALL_FRAME_RATES = pytest.mark.parametrize("fps", [5, 10, 30])
DOOR_POINTS = [(200, 500), (800, 500)]
WALK_IN = make_path((0, 500, 200), (3, 500, 800))


def make_door(points=DOOR_POINTS, **other_shapes):
    return make_zones(lines=[{"name": "door", "points": points}], **other_shapes)


def count_crossings(get_points, duration, fps=10, points=DOOR_POINTS):
    totals = analyze_path(get_points, make_door(points), duration, fps)[-1].lines["door"]
    return totals["in"], totals["out"]


def make_swaying_path(exit_y, amplitude=20):
    """Arrive from above, sway on the line from 2 s to 62 s, and leave toward `exit_y`."""
    sway = [(time, 500, 500 + amplitude * np.sin(1.3 * time)) for time in np.arange(2, 62, 0.4)]
    return make_path((0, 500, 200), *sway, (64, 500, exit_y))


def test_in_is_toward_right_of_line_direction():
    assert count_crossings(WALK_IN, 3) == (1, 0)
    assert count_crossings(WALK_IN, 3, points=DOOR_POINTS[::-1]) == (0, 1)


def test_crossing_has_interpolated_time_and_is_delivered_once():
    readings = analyze_path(make_path((0, 500, 190), (3, 500, 790)), make_door(), 3)
    (crossing,) = [each for reading in readings for each in reading.crossings]
    assert crossing == ("door", "in", pytest.approx(1.55), readings[0].people.track_ids[0])


@pytest.mark.parametrize(("exit_y", "expected"), [(800, (1, 0)), (200, (0, 0))])
def test_swaying_on_line_with_track_changes_is_at_most_one_crossing(exit_y, expected):
    get_points = hide_path(make_swaying_path(exit_y), (10, 19), (25, 35), (45, 54))
    readings = analyze_path(get_points, make_door(), 64, fps=5)
    assert len({track_id for crossing in readings for track_id in crossing.people.track_ids}) >= 4
    assert tuple(readings[-1].lines["door"].values()) == expected


def test_swaying_on_line_with_alternating_track_ids_is_one_crossing():
    tracker, counter = Tracker(), LineCounter("door", np.array(DOOR_POINTS, float))
    get_points = make_swaying_path(800)
    for time in np.arange(0, 64, 0.2):
        tracking = tracker.update(time, make_detections(get_points(time)), make_detections())
        id_offset = 100 * (5 < time < 60) * (int(time) % 3)
        counter.update(replace(tracking, track_ids=tracking.track_ids + id_offset))
    counter.flush()
    assert counter.totals == {"in": 1, "out": 0}


@pytest.mark.parametrize(("turning_y", "expected"), [(520, (0, 0)), (600, (1, 1))])
def test_stepping_over_line_and_turning_back_is_net_zero(turning_y, expected):
    get_points = make_path((0, 500, 300), (2, 500, turning_y), (3, 500, turning_y), (5, 500, 300))
    assert count_crossings(get_points, 5) == expected


@ALL_FRAME_RATES
def test_turning_back_without_slowing_is_net_zero(fps):
    assert count_crossings(make_path((0, 500, 270), (1, 500, 520), (2, 500, 270)), 2, fps) == (0, 0)


@pytest.mark.parametrize("x", [100, 190, 810])
def test_passing_beyond_end_of_line_is_no_crossing(x):
    assert count_crossings(make_path((0, x, 200), (3, x, 800)), 3) == (0, 0)


def test_fast_walker_who_is_never_near_line_is_one_crossing():
    # The head is 45 pixels, or 1.5 head sizes, from the line in two consecutive frames.
    assert count_crossings(make_path((0, 500, 275), (1, 500, 725)), 1, fps=5) == (1, 0)


@ALL_FRAME_RATES
def test_three_abreast_are_each_counted(fps):
    paths = [make_path((0, x, 300), (2, x, 700)) for x in (460, 500, 540)]
    assert count_crossings(combine_paths(*paths), 2, fps) == (3, 0)


@ALL_FRAME_RATES
def test_two_who_pass_on_line_are_counted_in_both_directions(fps):
    walk_out = make_path((0, 510, 800), (3, 510, 200))
    assert count_crossings(combine_paths(WALK_IN, hide_path(walk_out, (1.3, 1.7))), 3, fps) == (
        1,
        1,
    )


@ALL_FRAME_RATES
def test_walker_hidden_for_one_second_while_crossing_is_counted(fps):
    assert count_crossings(hide_path(WALK_IN, (1, 2)), 3, fps) == (1, 0)


@ALL_FRAME_RATES
@pytest.mark.parametrize(
    "points",
    [
        [(100, 300), (900, 700)],
        [(500, 0), (500, 1000)][::-1],
        [(100, 300), (500, 500), (500, 500), (900, 500), (900, 300)],
    ],
    ids=["slanted", "vertical", "bent"],
)
def test_totals_do_not_depend_on_frame_rate_or_line_shape(fps, points):
    get_points = combine_paths(
        make_path((0, 450, 200), (3, 550, 800)),  # through the bent line's vertex
        make_path((0, 400, 100), (3, 700, 750)),
        make_path((0, 650, 850), (3, 350, 250)),
    )
    assert count_crossings(get_points, 3, fps, points) == (2, 1)


def test_head_that_vanishes_just_past_line_is_counted_while_watching():
    readings = analyze_path(make_path((0, 500, 215), (1.5, 500, 515)), make_door(), 6)
    assert readings[-5].lines["door"] == {"in": 1, "out": 0}


def test_head_that_appears_just_before_line_is_counted():
    assert count_crossings(make_path((0, 500, 485), (1.5, 500, 785)), 2) == (1, 0)


def test_exit_followed_by_entry_at_door_is_counted_twice():
    paths = make_path((0, 500, 215), (1.5, 500, 515)), make_path((2.5, 500, 515), (4, 500, 215))
    assert count_crossings(combine_paths(*paths), 4) == (1, 1)


def test_last_reading_includes_head_just_past_line():
    assert count_crossings(WALK_IN, 1.6) == (1, 0)


def test_two_stray_detections_are_no_crossing():
    assert count_crossings(make_path((1, 500, 460), (1.2, 500, 540)), 3, fps=5) == (0, 0)


@pytest.mark.parametrize("has_unknown_frames", [True, False])
@pytest.mark.parametrize("gap_seconds", [3, 60])
def test_camera_dropout_keeps_totals_invents_no_crossing_and_is_marked(
    gap_seconds, has_unknown_frames
):
    def get_points(time):
        if time <= 3:
            return [*WALK_IN(time), (300, 485)]
        return None if time < 3 + gap_seconds else [(300, 510 + 100 * (time - 3 - gap_seconds))]

    gap_times = np.arange(4, 3 + gap_seconds) if has_unknown_frames else []
    times = [*np.arange(31) / 10, *gap_times, *(3 + gap_seconds + np.arange(20) / 10)]
    readings = analyze_path(get_points, make_door(), None, times=times)
    assert all(crossing.lines["door"] == {"in": 1, "out": 0} for crossing in readings[30:])
    assert [crossing.gap_seconds for crossing in readings if crossing.gap_seconds] == [gap_seconds]


def test_one_damaged_frame_on_line_loses_no_crossing():
    assert count_crossings(lambda time: None if time == 1.5 else WALK_IN(time), 3) == (1, 0)


def test_line_counts_outside_zones():
    zones = make_door(zones=[{"name": "a", "polygon": [(0, 0), (100, 0), (100, 100)]}])
    reading = analyze_path(WALK_IN, zones, 3)[-1]
    assert (reading.lines["door"]["in"], reading.heads, reading.occupancy) == (1, 0, 0)


def test_line_does_not_count_inside_ignore_mask():
    zones = make_door(ignore=[{"polygon": [(400, 0), (600, 0), (600, 1000), (400, 1000)]}])
    assert analyze_path(WALK_IN, zones, 3)[-1].lines["door"]["in"] == 0


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(-2, 10), st.integers(-2, 10)), max_size=12))
def test_net_intersections_with_closed_line_agree_with_point_in_polygon(waypoints):
    vertices = np.array([(0, 0), (8, 0), (4, 4), (8, 8), (0, 8), (0, 0)], float)
    for end in ((1.5, 4.5), (7.5, 4.5)):
        points = np.array([(-3, -3), *waypoints, end], float)  # many lie on vertices and edges
        net_counts, _ = intersect_steps(vertices, points[:-1], points[1:])
        assert net_counts.sum() == PolygonPath(vertices).contains_point(end)
