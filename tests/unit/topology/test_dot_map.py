import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from headcount.topology.dot_map import build_dot_map
from headcount.topology.peaks import find_blob_centroids

coordinates = st.floats(-2, 42) | st.integers(18, 22)


@given(st.lists(st.tuples(coordinates, coordinates), max_size=40), st.none() | st.floats(1, 90))
def test_each_point_has_one_blob_at_any_spacing(point_list, box_side):
    points = np.array(point_list, float).reshape(-1, 2)
    box_sides = None if box_side is None else np.full(len(points), box_side)
    blob_count = ndimage.label(build_dot_map(points, (40, 40), box_sides), np.ones((3, 3)))[1]
    assert blob_count == sum(0 <= x < 40 and 0 <= y < 40 for x, y in point_list)


@pytest.mark.parametrize(
    ("points", "box_sides", "expected_side"),
    [
        ([(50.9, 50.2)], None, 15),
        ([(40, 50), (50, 50)], None, 7),
        ([(50, 50)], [40], 41),
        ([(50, 50)], [4], 15),
        ([(30, 50), (70, 50)], [40, 40], 21),
    ],
)
def test_blobs_are_squares_of_published_size(points, box_sides, expected_side):
    mask = build_dot_map(np.array(points, float), (100, 100), box_sides and np.array(box_sides))
    assert mask.sum() == len(points) * expected_side**2
    assert np.allclose(find_blob_centroids(mask * 1.0, mask)[0], np.floor(points) + 0.5)
