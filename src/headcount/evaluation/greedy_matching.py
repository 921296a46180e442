"""The two greedy matchings of TopoCount's Tables 2 and 3. Points are matched in row-major order."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from headcount.core.array_types import Points
from headcount.core.jit import jit_compile

DISTANCE_THRESHOLDS = np.arange(1.0, 101)
GAUSSIAN_SIGMAS = (5, 20, 40)
RESPONSE_THRESHOLDS = np.arange(50, 100, 5) / 100
_NEIGHBOR_COUNT = 20


def count_distance_matches(true_points: Points, predicted_points: Points) -> NDArray[np.int64]:
    """Count the matches at each of `DISTANCE_THRESHOLDS`.

    Each true point takes the closest unmatched one of its 20 nearest predictions.
    """
    if not len(true_points) or not len(predicted_points):
        return np.zeros(len(DISTANCE_THRESHOLDS), np.int64)
    tree = KDTree(predicted_points)
    distances, neighbors = tree.query(_sort_row_major(true_points), _NEIGHBOR_COUNT)
    return _match_sorted_neighbors(distances, neighbors, len(predicted_points), DISTANCE_THRESHOLDS)


def count_gaussian_matches(
    true_points: Points, predicted_points: Points, sigma: float
) -> NDArray[np.int64]:
    """Count the matches at each of `RESPONSE_THRESHOLDS`.

    Each prediction takes the closest unmatched true point whose Gaussian reaches the threshold.
    """
    radii = sigma * np.sqrt(-2 * np.log(RESPONSE_THRESHOLDS))
    if not len(true_points) or not len(predicted_points):
        return np.zeros(len(radii), np.int64)
    # Spatial index: the plane is cut into horizontal strips of height `max_radius`, which are
    # concatenated into one sort key. A query's neighborhood is then three ranges of keys.
    query_points, max_radius = _sort_row_major(predicted_points), radii.max()
    strip_length = np.ptp(np.concatenate([true_points, query_points])[:, 0]) + 4 * max_radius

    def compute_keys(points: Points) -> NDArray[np.float64]:
        return points[:, 1] // max_radius * strip_length + points[:, 0]

    true_keys = compute_keys(true_points)
    order = true_keys.argsort(kind="stable")
    half_width = 1.1 * max_radius  # the margin absorbs rounding in the keys
    key_offsets = np.add.outer([-strip_length, 0, strip_length], [-half_width, half_width])
    key_ranges = compute_keys(query_points)[:, None, None] + key_offsets
    index_ranges = np.searchsorted(true_keys[order], key_ranges)
    return _match_closest_in_ranges(query_points, true_points[order], index_ranges, radii)


def _sort_row_major(points: Points) -> Points:
    return points[np.lexsort((points[:, 0], np.floor(points[:, 1])))]


@jit_compile
def _match_sorted_neighbors(
    distances: NDArray[np.float64],
    neighbors: NDArray[np.intp],
    target_count: int,
    thresholds: NDArray[np.float64],
) -> NDArray[np.int64]:
    match_counts = np.zeros(len(thresholds), np.int64)
    for threshold_index, threshold in enumerate(thresholds):
        is_matched = np.zeros(target_count, np.bool_)
        for query in range(len(distances)):
            for rank in range(distances.shape[1]):
                if distances[query, rank] >= threshold:
                    break
                if not is_matched[neighbors[query, rank]]:
                    is_matched[neighbors[query, rank]] = True
                    match_counts[threshold_index] += 1
                    break
    return match_counts


@jit_compile
def _match_closest_in_ranges(
    query_points: Points,
    target_points: Points,
    index_ranges: NDArray[np.intp],
    radii: NDArray[np.float64],
) -> NDArray[np.int64]:
    """`index_ranges` is (K, 3, 2): the start and stop in `target_points` per query and strip."""
    match_counts = np.zeros(len(radii), np.int64)
    for radius_index, radius in enumerate(radii):
        is_matched = np.zeros(len(target_points), np.bool_)
        for query in range(len(query_points)):
            x, y = query_points[query, 0], query_points[query, 1]
            closest_target, min_squared_distance = -1, radius**2
            for strip in range(3):
                for target in range(index_ranges[query, strip, 0], index_ranges[query, strip, 1]):
                    dx, dy = target_points[target, 0] - x, target_points[target, 1] - y
                    squared_distance = dx**2 + dy**2
                    if squared_distance <= min_squared_distance and not is_matched[target]:
                        closest_target, min_squared_distance = target, squared_distance
            if closest_target >= 0:
                is_matched[closest_target] = True
                match_counts[radius_index] += 1
    return match_counts
