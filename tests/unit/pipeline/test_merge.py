from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from headcount.analytics.zones import Zones
from headcount.errors import AlignmentError, PhotoError, UsageError
from headcount.pipeline.merge import MAX_VIEWS, PhotoInput, merge_views
from test_support.views import (
    adjust_exposure,
    detect_discs,
    draw_discs,
    make_background,
    make_people,
    make_photo_inputs,
    make_scene,
    make_video_input,
    zoom_image,
)

SIZE = (480, 180)
SCENE, POINTS = make_scene(SIZE)
LEFT, RIGHT = SCENE[:, :300], SCENE[:, 180:]
OTHER_SCENE, _ = make_scene((300, 180), seed=1)


def merge_photos(*images, zones=None):
    return merge_views(make_photo_inputs(images), detect_discs, zones)


def get_view_counts(merged_count):
    return [len(view.counted_people) for view in merged_count.views]


@pytest.fixture(scope="module")
def merged_pair():
    return merge_photos(LEFT, RIGHT)


def test_points_are_in_pixels_of_the_mosaic(merged_pair):
    distances, indices = KDTree(POINTS).query(merged_pair.people.points)
    assert sorted(indices) == list(range(len(POINTS))) and distances.max() < 2


def test_mosaic_reproduces_the_scene(merged_pair):
    assert np.allclose(merged_pair.image.shape, SCENE.shape, atol=1)
    assert abs(cv2.resize(merged_pair.image, SIZE).astype(int) - SCENE).mean() < 4


def test_seam_runs_through_the_middle_of_the_overlap(merged_pair):
    left_outline, right_outline = merged_pair.seams
    assert left_outline[:, 0].max() == pytest.approx(240, abs=25)
    assert right_outline[:, 0].min() == pytest.approx(240, abs=25)


def test_range_is_that_of_the_total(merged_pair):
    expected = 0.9 * len(POINTS), 1.1 * len(POINTS)
    assert merged_pair.people.count_range == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_photos_in_any_order_zoom_and_exposure_count_everyone_once(order):
    images = [
        adjust_exposure(SCENE[:, :220], 0.6),
        zoom_image(SCENE[:, 130:350], 1.7),
        adjust_exposure(zoom_image(SCENE[:, 260:], 0.85), 1.3),
    ]
    merged_count = merge_photos(*(images[index] for index in order))
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), [])


def test_pan_that_goes_back_over_itself_counts_everyone_once():
    lefts = [*range(140, 281, 14), *range(266, -1, -14), *range(14, 60, 14)]
    video = make_video_input([SCENE[:, left : left + 200] for left in lefts])
    merged_count = merge_views([video], detect_discs)
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), [])
    assert len(merged_count.views) <= 5


def test_photo_without_overlap_is_named_and_not_added():
    merged_count = merge_photos(OTHER_SCENE, LEFT, RIGHT)
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), ["photo0"])


@pytest.mark.parametrize(
    "second", [SCENE[:, 240:], np.zeros_like(LEFT), SCENE[:1, :1]], ids=["adjacent", "black", "1x1"]
)
def test_photos_that_cannot_be_aligned_have_no_total(second):
    with pytest.raises(AlignmentError, match="photo0, photo1"):
        merge_photos(SCENE[:, :240], second)


def test_video_span_after_a_cut_is_named_and_not_added():
    frames = [SCENE[:, left : left + 300] for left in range(0, 181, 30)] + [OTHER_SCENE] * 2
    merged_count = merge_views([make_video_input(frames)], detect_discs)
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), ["pan#t=0.70,0.80"])


def test_people_who_moved_are_counted_from_one_photo_only():
    """Every point is displaced between the views, and none crosses the seam."""
    points = POINTS[abs(POINTS[:, 0] - 240) > 25]
    moved_points = points + np.random.default_rng(1).uniform(-7, 7, points.shape)
    first, second = (draw_discs(make_background(SIZE), part) for part in (points, moved_points))
    merged_count = merge_photos(first[:, :340], second[:, 140:])
    is_left = points[:, 0] < 240
    expected = np.vstack([points[is_left], moved_points[~is_left]])
    assert len(merged_count) == len(expected)
    assert KDTree(expected).query(merged_count.people.points)[0].max() < 2


def test_repeated_shot_of_a_moving_crowd_adds_no_seam():
    later_image = draw_discs(make_background(SIZE), POINTS + np.array([6, 3]))
    assert sorted(get_view_counts(merge_photos(SCENE, later_image))) == [0, len(POINTS)]


def test_close_up_counts_what_it_shows():
    close_up = draw_discs(make_background(SIZE), POINTS)[:, 150:330]
    merged_count = merge_photos(cv2.resize(SCENE, None, None, 0.6, 0.6, cv2.INTER_AREA), close_up)
    assert len(merged_count) == len(POINTS)
    assert len(merged_count.views[1].counted_people) >= 0.6 * len(merged_count.views[1].people)


def test_sharp_photo_is_preferred_to_a_blurred_one():
    merged_count = merge_photos(cv2.GaussianBlur(SCENE, (0, 0), 1.5), SCENE)
    assert get_view_counts(merged_count) == [0, len(POINTS)]


@pytest.mark.parametrize("offset", [-1, 1], ids=["in both regions", "in neither"])
def test_head_on_a_seam_counts_once(offset):
    image = np.hstack([SCENE[:, :240], SCENE[:, :240][::-1, ::-1]])  # equal quality either side
    inputs = [
        PhotoInput("left", image[:, :300].copy, make_people([240 + offset, 90], (300, 180))),
        PhotoInput("right", image[:, 180:].copy, make_people([60 - offset, 90], (300, 180))),
    ]
    assert len(merge_views(inputs, detect_discs)) == 1


def test_zones_apply_to_the_mosaic():
    zone = {"name": "Right", "polygon": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]], "area_m2": 10}
    merged_count = merge_photos(LEFT, RIGHT, zones=Zones(zones=[zone]))
    expected = (POINTS[:, 0] > 240).sum()
    assert (
        len(merged_count)
        == sum(get_view_counts(merged_count))
        == merged_count.people.zones["Right"]
        == expected
    )
    assert merged_count.people.people_per_m2 == {"Right": expected / 10}


def test_boxes_and_warnings_reach_the_total():
    def detect_boxes(image):
        people = detect_discs(image)
        boxes = np.hstack([people.points - 4, people.points + 4])
        return replace(people, boxes=boxes, count_range=None, warning="too dense")

    people = merge_views(make_photo_inputs([LEFT, RIGHT]), detect_boxes).people
    assert (people.warning, people.count_range) == ("too dense", None)
    assert np.allclose(people.boxes, np.hstack([people.points - 4, people.points + 4]), atol=0.1)


def test_unreadable_photo_is_named_and_the_rest_are_merged():
    def raise_error():
        raise PhotoError("truncated")

    merged_count = merge_views(
        [PhotoInput("bad", raise_error), *make_photo_inputs([LEFT])], detect_discs
    )
    assert (len(merged_count), list(merged_count.errors)) == (len(detect_discs(LEFT)), ["bad"])


def test_progress_covers_every_stage():
    calls = []
    merge_views(make_photo_inputs([LEFT, RIGHT]), detect_discs, None, lambda *c: calls.append(c))
    assert list(dict.fromkeys(call[0] for call in calls)) == ["Reading", "Aligning", "Counting"]
    assert calls[-1] == ("Counting", 2, 2)


def test_too_many_photos_are_refused_before_any_is_read():
    with pytest.raises(UsageError, match=f"1 to {MAX_VIEWS} photos or videos, got {MAX_VIEWS + 1}"):
        merge_views([PhotoInput("photo", pytest.fail)] * (MAX_VIEWS + 1), detect_discs)
