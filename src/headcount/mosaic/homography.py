"""Homography arithmetic in view coordinates.

View coordinates have their origin at the image center, and the image's long side as their unit.
A homography keeps a positive determinant, so a negative third coordinate means "behind the
camera". This lets a chain of homographies cover a full turn, which one image plane cannot.
"""

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray, ImageSize, Points

Homography = NDArray[np.float64]  # (3, 3)
Rays = NDArray[np.float64]  # (..., 3), homogeneous coordinates up to a positive factor

_MIN_DEPTH = 1e-9


def convert_pixels_to_view(points: Points, size: ImageSize) -> Points:
    return np.asarray((points - np.divide(size, 2)) / max(size))


def convert_view_to_pixels(points: Points, size: ImageSize) -> Points:
    return np.asarray(points * max(size) + np.divide(size, 2))


def get_half_extent(size: ImageSize) -> NDArray[np.float64]:
    return np.asarray(np.divide(size, 2 * max(size)))


def sample_view_grid(size: ImageSize, side_count: int) -> Points:
    """Return `side_count`² evenly spaced view coordinates that include the image border."""
    steps = np.linspace(-1, 1, side_count)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * get_half_extent(size)


def normalize_homography(homography: Homography) -> Homography:
    """Scale `homography` to a determinant of 1."""
    return np.asarray(homography / np.cbrt(np.linalg.det(homography)))


def convert_to_rays(points: Points) -> Rays:
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)


def project_rays(rays: Rays) -> Points:
    """A ray that points behind the camera lands far outside every image."""
    depth = rays[..., 2:]
    return np.where(depth > _MIN_DEPTH, rays[..., :2], 1) / np.maximum(depth, _MIN_DEPTH)


def transform_points(homography: NDArray[np.floating], points: Points) -> Points:
    return project_rays(convert_to_rays(points) @ homography.T)


def compute_inside_mask(points: Points, size: ImageSize) -> BoolArray:
    return np.asarray((abs(points) <= get_half_extent(size)).all(axis=-1))
