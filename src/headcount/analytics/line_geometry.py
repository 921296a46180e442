"""Distances to a polyline, and its signed intersections with the steps of tracks."""

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Points
from headcount.tracking.motion_model import compute_lengths


def compute_line_distances(
    vertices: Points, points: Points, sizes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each point's distance to a polyline, in units of its own width and height."""
    offsets = (points[:, None] - vertices[:-1]) / sizes[:, None]  # (point, edge, 2)
    edges = np.diff(vertices, axis=0) / sizes[:, None]
    squared_lengths = (edges**2).sum(axis=2).clip(min=1e-18)  # a vertex may be repeated
    projections = ((offsets * edges).sum(axis=2) / squared_lengths).clip(0, 1)
    return np.asarray(compute_lengths(offsets - projections[..., None] * edges).min(axis=1))


def intersect_steps(
    vertices: Points, starts: Points, ends: Points
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Intersect K steps with a polyline.

    Returns:
        Each step's inward minus outward intersections, and the fraction of it at the last one.
    """
    # Ties are broken as if every step were shifted by a tiny offset, so that a step through a
    # vertex, or one that ends exactly on the line, is counted once.
    offset = np.array([1e-9, np.pi * 1e-9])
    starts, ends = starts[:, None] + offset, ends[:, None] + offset
    edges = np.diff(vertices, axis=0)
    start_sides, end_sides = (_cross(edges, points - vertices[:-1]) for points in (starts, ends))
    is_vertex_right = _cross(ends - starts, vertices - starts) > 0
    is_within_edge = is_vertex_right[:, :-1] != is_vertex_right[:, 1:]
    signs = ((end_sides > 0).astype(np.int64) - (start_sides > 0)) * is_within_edge
    fractions = np.divide(
        start_sides, start_sides - end_sides, out=np.zeros(signs.shape), where=signs != 0
    )
    return signs.sum(axis=1), fractions.max(axis=1)


def _cross(vectors: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """Positive where `others` point to the right of `vectors` on screen, where y is downward."""
    return np.asarray(vectors[..., 0] * others[..., 1] - vectors[..., 1] * others[..., 0])
