import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.analytics.dwell_time import DurationHistogram
from test_support.tracking import analyze_path, combine_paths, hide_path, make_path, make_zones

QUEUE = make_zones(
    zones=[{"name": "queue", "polygon": [(300, 0), (700, 0), (700, 1000), (300, 1000)]}]
)


def make_waiting_path(stay_seconds, y=500):
    """The head enters the zone at 1 s."""
    waiting_waypoints = (2, 500, y), (stay_seconds, 500, y)
    return make_path((0, 100, y), *waiting_waypoints, (stay_seconds + 2, 900, y))


def list_stay_durations(readings):
    return [stay.seconds for reading in readings for stay in reading.finished_stays]


@pytest.mark.parametrize("fps", [1, 2, 10])
def test_stay_lasts_from_entry_to_exit(fps):
    readings = analyze_path(make_waiting_path(10), QUEUE, 15, fps)
    assert list_stay_durations(readings) == [pytest.approx(10, abs=1 / fps)]
    assert readings[6 * fps].dwell["queue"] == ((5,), 0, None, None)
    assert readings[-1].dwell["queue"].present == ()


def test_statistics_are_median_and_90th_percentile_of_finished_stays():
    paths = [make_waiting_path(seconds, 50 * seconds) for seconds in (4, 8, 18)]
    assert analyze_path(combine_paths(*paths), QUEUE, 22, 2)[-1].dwell["queue"] == ((), 3, 8, 16)


@pytest.mark.parametrize("fps", [1, 2, 10])
def test_waiting_head_hidden_for_five_seconds_is_one_stay(fps):
    readings = analyze_path(hide_path(make_waiting_path(16), (6, 11)), QUEUE, 20, fps)
    assert list_stay_durations(readings) == [pytest.approx(16, abs=1 / fps)]


def test_head_that_advances_in_queue_while_hidden_is_one_stay():
    get_points = make_path((0, 400, 500), (5, 400, 500), (8, 500, 500), (15, 500, 500))
    readings = analyze_path(hide_path(get_points, (4, 9)), QUEUE, 24, 5)
    assert readings[0].people.track_ids != readings[70].people.track_ids
    assert list_stay_durations(readings) == [15]


def test_walker_who_enters_where_another_left_frame_starts_new_stay():
    paths = make_path((0, 500, 400), (3, 500, 990)), make_path((4, 500, 990), (7, 500, 400))
    assert list_stay_durations(analyze_path(combine_paths(*paths), QUEUE, 10)) == [3, 3]


def test_jitter_on_zone_edge_is_one_stay():
    readings = analyze_path(
        lambda time: [(303 if time % 1 < 0.5 else 297, 500)] if time < 10 else [], QUEUE, 18, 5
    )
    assert list_stay_durations(readings) == [pytest.approx(9.4)]


def test_brief_false_detection_has_no_dwell_time():
    readings = analyze_path(make_path((1, 500, 500), (1.5, 500, 500)), QUEUE, 10)
    assert readings[-1].dwell["queue"].finished == 0


def test_stay_interrupted_by_camera_dropout_is_discarded():
    readings = analyze_path(lambda time: None if 5 < time < 30 else [(500, 500)], QUEUE, 35, 1)
    assert readings[10].dwell["queue"].present == ()
    assert readings[-1].dwell["queue"] == ((5,), 0, None, None)


@settings(max_examples=30)
@given(st.lists(st.floats(1, 1e5), min_size=1, max_size=20), st.sampled_from([0.5, 0.9]))
def test_histogram_quantile_agrees_with_numpy(durations, fraction):
    histogram = DurationHistogram()
    for seconds in durations:
        histogram.add(seconds)
    expected = np.quantile(durations, fraction)
    assert histogram.compute_quantile(fraction) == pytest.approx(expected, rel=0.006, abs=0.11)
