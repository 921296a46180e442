import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from headcount.evaluation.point_metrics import compute_game, match_points

point_arrays = st.lists(st.tuples(st.integers(0, 31), st.integers(0, 15)), max_size=30).map(
    lambda rows: np.array(rows, float).reshape(-1, 2)
)


@given(point_arrays, point_arrays, st.sampled_from([0, 4, 5, 8]))
def test_matching_size_equals_an_assignment_solver(true_points, predicted_points, radius):
    adjacency = cdist(true_points, predicted_points) <= radius
    expected = adjacency[linear_sum_assignment(adjacency, maximize=True)].sum()
    assert match_points(true_points, predicted_points, radius).sum() == expected


@given(point_arrays, point_arrays, st.integers(0, 3))
def test_game_equals_a_histogram_difference(true_points, predicted_points, level):
    true_counts, predicted_counts = (
        np.histogram2d(*points.T, 2**level, [(0, 32), (0, 16)])[0]
        for points in (true_points, predicted_points)
    )
    expected = np.abs(true_counts - predicted_counts).sum()
    assert compute_game(true_points, predicted_points, (32, 16), level) == expected
