"""Candidate pairs of detections and tracks, and their one-to-one assignment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from headcount.core.array_types import BoolArray, Boxes, Points
from headcount.core.box_ops import compute_box_centers, compute_box_sizes
from headcount.tracking.motion_model import compute_lengths

MAX_DENSE_PAIRS = 40_000  # above this, time and memory must not grow with the number of pairs
_NEIGHBOR_COUNT = 4  # candidates per detection above `MAX_DENSE_PAIRS`
_DUPLICATE_DISTANCE = 0.8  # in box sizes


class Pairs(NamedTuple):
    """Parallel arrays of indices into two collections."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


def find_candidate_pairs(points: Points, anchors: Points, sizes: NDArray[np.float64]) -> Pairs:
    """Return all K x M pairs, or above `MAX_DENSE_PAIRS` each point's nearest neighbors.

    Args:
        points: (K, 2).
        anchors: One or more possible centers of each box, (A, M, 2).
        sizes: The boxes' widths and heights, (M, 2).
    """
    if len(points) * len(sizes) <= MAX_DENSE_PAIRS:
        return Pairs(*np.indices((len(points), len(sizes))).reshape(2, -1))
    unit = np.median(sizes, axis=0)  # x and y may be scaled differently
    ranks = list(range(1, min(_NEIGHBOR_COUNT, len(sizes)) + 1))
    columns = np.hstack(
        [KDTree(centers / unit).query(points / unit, ranks)[1] for centers in anchors]
    )
    return Pairs(np.arange(len(points)).repeat(columns.shape[1]), columns.ravel())


def solve_assignment(pairs: Pairs, costs: NDArray[np.float64]) -> Pairs:
    """Select a one-to-one subset of the `pairs` that have a negative cost.

    Up to `MAX_DENSE_PAIRS` it minimizes the total cost. Above that it is greedy, cheapest pair
    first, because an optimal assignment in a connected crowd is not linear in time.
    """
    is_feasible = costs < 0
    rows, columns, costs = pairs.rows[is_feasible], pairs.columns[is_feasible], costs[is_feasible]
    shape = (rows.max(initial=-1) + 1, columns.max(initial=-1) + 1)
    if shape[0] * shape[1] > MAX_DENSE_PAIRS:
        order = np.argsort(costs, kind="stable")
        return _assign_greedily(Pairs(rows[order], columns[order]))
    matrix = np.zeros(shape)
    matrix[rows, columns] = costs
    rows, columns = linear_sum_assignment(matrix)
    is_match = matrix[rows, columns] < 0
    return Pairs(rows[is_match], columns[is_match])


def compute_isolation_mask(boxes: Boxes, other_boxes: Boxes) -> BoolArray:
    """Return which `boxes` are too far from all `other_boxes` to be on the same head."""
    points, other_points = compute_box_centers(boxes), compute_box_centers(other_boxes)
    other_sizes = compute_box_sizes(other_boxes)
    rows, columns = find_candidate_pairs(points, other_points[None], other_sizes)
    mean_sizes = (compute_box_sizes(boxes)[rows] + other_sizes[columns]) / 2
    distances = compute_lengths((points[rows] - other_points[columns]) / mean_sizes)
    is_isolated = np.ones(len(boxes), bool)
    is_isolated[rows[distances <= _DUPLICATE_DISTANCE]] = False
    return is_isolated


def _assign_greedily(sorted_pairs: Pairs) -> Pairs:
    matches: dict[int, int] = {}
    matched_columns = set()
    for row, column in zip(sorted_pairs.rows.tolist(), sorted_pairs.columns.tolist(), strict=True):
        if row not in matches and column not in matched_columns:
            matches[row] = column
            matched_columns.add(column)
    return Pairs(np.fromiter(matches, np.intp), np.fromiter(matches.values(), np.intp))
