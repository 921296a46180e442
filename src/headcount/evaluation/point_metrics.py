"""Localization metrics of one image. All points are (K, 2) as x, y."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from headcount.core.array_types import BoolArray, Points


def match_points(
    true_points: Points, predicted_points: Points, radius: float | NDArray[np.float64]
) -> BoolArray:
    """Return which true points are in a maximum one-to-one matching.

    A pair can match if its distance is at most `radius`, a scalar or one value per true point.
    """
    if not len(true_points) or not len(predicted_points):
        return np.zeros(len(true_points), np.bool_)
    neighbors = KDTree(predicted_points).query_ball_point(true_points, radius)
    row_offsets = np.cumsum([0, *map(len, neighbors)])
    columns = np.fromiter(chain.from_iterable(neighbors), np.int32, row_offsets[-1])
    adjacency = csr_array(
        (np.ones(len(columns), np.int8), columns, row_offsets.astype(np.int32)),
        shape=(len(true_points), len(predicted_points)),
    )
    return maximum_bipartite_matching(adjacency, perm_type="column") >= 0


def compute_game(
    true_points: Points,
    predicted_points: Points,
    image_size: tuple[int, int],
    level: int,
    masses: NDArray[np.float64] | None = None,
) -> float:
    """Return GAME: the absolute count error summed over a grid of 2^level by 2^level cells.

    `image_size` is width, height. `masses` weights the predicted points, by default 1 each.
    """
    grid_size = 2**level

    def count_per_cell(points: Points, weights: NDArray[np.float64] | None) -> NDArray[np.int64]:
        columns, rows = (
            np.searchsorted(np.arange(1, grid_size) * length // grid_size, values, side="right")
            for values, length in zip(points.T, image_size, strict=True)
        )
        return np.bincount(rows * grid_size + columns, weights, minlength=grid_size**2)

    errors = count_per_cell(true_points, None) - count_per_cell(predicted_points, masses)
    return float(np.abs(errors).sum())
