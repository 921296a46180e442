"""Choosing, from the detections of all views, one detection per person."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from headcount.core.array_types import BoolArray, Points
from headcount.mosaic.layout import MosaicLayout

_MAX_MATCH_DISTANCE = 0.015  # of a view's long side
_MAX_SPACING_FRACTION = 0.5  # of the distance from a head to its nearest neighbor


def select_unique_points(
    layout: MosaicLayout, points: Mapping[int, Points]
) -> dict[int, BoolArray]:
    """Return, for each view in `layout`, which of its `points` count toward the total.

    A point counts if it is in its own view's region. Two views locate a head slightly
    differently, so one on a seam can be in both regions or in neither; it counts once.
    """
    rays = {index: layout.views[index].convert_pixels_to_rays(points[index]) for index in points}
    owners = {index: layout.find_owners(rays[index]) for index in points}
    is_counted = {index: owners[index] == index for index in points}
    for first, second in combinations(points, 2):
        view = layout.views[second]
        first_indices = np.flatnonzero(view.compute_quality(rays[first]))
        first_points = view.convert_rays_to_pixels(rays[first][first_indices])
        first_matched, second_matched = _match_points(
            first_points, points[second], _MAX_MATCH_DISTANCE * max(view.size)
        )
        first_matched = first_indices[first_matched]
        first_owners, second_owners = owners[first][first_matched], owners[second][second_matched]
        is_doubled = (first_owners == first) & (second_owners == second)
        is_missed = (first_owners == second) & (second_owners == first)
        is_counted[second][second_matched[is_doubled]] = False
        is_counted[first][first_matched[is_missed]] = True
    return is_counted


def _match_points(
    first: Points, second: Points, max_distance: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of the pairs that are much closer than either's own neighbors."""
    if not (len(first) and len(second)):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    first_tree, second_tree = KDTree(first), KDTree(second)
    distances, nearest = second_tree.query(first)
    spacings = np.minimum(
        first_tree.query(first, [2])[0], second_tree.query(second[nearest], [2])[0]
    ).ravel()
    is_match = distances < np.minimum(max_distance, _MAX_SPACING_FRACTION * spacings)
    return np.flatnonzero(is_match), np.asarray(nearest)[is_match]
