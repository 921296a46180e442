import numpy as np

from headcount.mosaic.keyframes import VideoFrame, select_keyframes
from test_support.views import make_background

SCENE = make_background((700, 150))


def select_offsets(offsets, fps=30):
    frames = (
        VideoFrame(index, index / fps, SCENE[:, offset : offset + 200])
        for index, offset in enumerate(offsets)
    )
    return [offsets[frame.index] for frame in select_keyframes(frames)]


def test_keyframes_overlap_and_include_both_ends():
    offsets = select_offsets(list(range(0, 491, 10)))
    assert (offsets[0], offsets[-1]) == (0, 490)
    assert np.diff(offsets).max() <= 40 and len(offsets) <= 18


def test_turning_point_is_a_keyframe():
    assert max(select_offsets([*range(0, 85, 7), *range(77, 0, -7)])) == 84


def test_camera_shake_gives_one_keyframe_per_second():
    assert len(select_offsets([10, 12, 11, 9] * 15)) == 3
