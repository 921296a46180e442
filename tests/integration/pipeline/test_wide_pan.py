"""Pans that no single image plane can hold."""

import numpy as np
import pytest

from headcount.pipeline.merge import merge_views
from test_support.views import (
    detect_discs,
    draw_discs,
    make_background,
    make_head_points,
    make_photo_inputs,
    make_video_input,
    render_rotated_view,
)

PANORAMA_SIZE = (1260, 200)
POINTS = make_head_points((1260, 90)) + np.array([0, 55])
PANORAMA = draw_discs(make_background(PANORAMA_SIZE), POINTS)


def test_photos_all_around_count_everyone_once():
    yaws = np.random.default_rng(0).permutation(range(0, 360, 36))
    images = [render_rotated_view(PANORAMA, yaw) for yaw in yaws]
    merged_count = merge_views(make_photo_inputs(images), detect_discs)
    assert (len(merged_count), merged_count.unaligned, merged_count.is_planar) == (
        len(POINTS),
        [],
        False,
    )
    assert merged_count.people.width == pytest.approx(PANORAMA_SIZE[0], rel=0.15)
    assert len(detect_discs(merged_count.image)) == pytest.approx(len(POINTS), abs=3)


def test_video_of_more_than_a_full_turn_counts_everyone_once():
    video = make_video_input([render_rotated_view(PANORAMA, yaw) for yaw in range(0, 420, 5)])
    merged_count = merge_views([video], detect_discs)
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), [])
