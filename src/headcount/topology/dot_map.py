"""The ground-truth dot map of TopoCount (Section 3.3): one disjoint blob per point."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

DEFAULT_HALF_SIZE = 7
_MAX_DISPLACEMENT = 16


def compute_neighbor_distances(points: NDArray[np.number], norm: float = 2) -> NDArray[np.float64]:
    """Return each point's distance to its nearest neighbor, (K,); infinite if K is 1."""
    distances, _ = KDTree(points).query(points, k=[2], p=norm)
    return np.asarray(distances)[:, 0]


def build_dot_map(
    points: NDArray[np.floating],
    shape: tuple[int, int],
    box_sides: NDArray[np.floating] | None = None,
) -> NDArray[np.bool_]:
    """Return a mask (H, W) with one 8-connected square for each of the `points` (K, 2) inside it.

    A square's half size is 7 px, or half of its entry in `box_sides` (K,) if that is more, and at
    most a quarter of the distance to the nearest point. A point on or next to another's pixel is
    moved to the nearest free pixel, because their blobs would otherwise be connected.
    """
    is_inside = ((points >= 0) & (points < shape[::-1])).all(axis=1)
    pixels = np.floor(points[is_inside]).astype(np.int64)
    is_placed = _separate_adjacent_pixels(pixels, shape)
    pixels = pixels[is_placed]
    neighbor_distances = compute_neighbor_distances(pixels)
    if box_sides is None:
        half_sizes = np.minimum(DEFAULT_HALF_SIZE, neighbor_distances / 4 + 0.5)
    else:
        box_half_sizes = np.maximum(DEFAULT_HALF_SIZE, box_sides[is_inside][is_placed] / 2)
        half_sizes = np.minimum(box_half_sizes, neighbor_distances / 4)
    half_sizes = np.minimum(half_sizes, compute_neighbor_distances(pixels, np.inf) / 2 - 1)
    mask = np.zeros(shape, np.bool_)
    for (x, y), half_size in zip(pixels.tolist(), half_sizes.astype(int).tolist(), strict=True):
        top, left = max(y - half_size, 0), max(x - half_size, 0)
        mask[top : y + half_size + 1, left : x + half_size + 1] = True
    return mask


def _separate_adjacent_pixels(
    pixels: NDArray[np.int64], shape: tuple[int, int]
) -> NDArray[np.bool_]:
    """Move adjacent `pixels` apart, in place. Return which of them have a free position."""
    is_placed = compute_neighbor_distances(pixels, np.inf) > 1
    is_occupied = np.zeros(shape, np.bool_)
    is_occupied[pixels[is_placed, 1], pixels[is_placed, 0]] = True
    displacements = range(-_MAX_DISPLACEMENT, _MAX_DISPLACEMENT + 1)
    offsets = sorted(product(displacements, repeat=2), key=lambda xy: xy[0] ** 2 + xy[1] ** 2)
    for index in np.flatnonzero(~is_placed):
        for dx, dy in offsets:  # nearest first
            x, y = pixels[index, 0] + dx, pixels[index, 1] + dy
            is_inside = 0 <= x < shape[1] and 0 <= y < shape[0]
            if is_inside and not is_occupied[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].any():
                pixels[index], is_occupied[y, x], is_placed[index] = (x, y), True, True
                break
    return is_placed
