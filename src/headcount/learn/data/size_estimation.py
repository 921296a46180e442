"""Estimates of object size for point annotations."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from headcount.core.array_types import ImageArray, Points
from headcount.core.box_ops import compute_box_areas
from headcount.datasets import Sample
from headcount.topology.dot_map import compute_neighbor_distances

_NEIGHBOR_COUNT = 16
_DEFAULT_HEAD_SIZE = 24.0  # in pixels, for images with too few points to measure their spacing
_RING_RADII = 2 ** np.arange(0, 9.25, 0.25)
_RING_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_MAX_SAMPLED_POINTS = 200
_MAX_WIDTH_TO_SPACING_RATIO = 1.5


def estimate_head_sizes(sample: Sample) -> NDArray[np.float64]:
    """Return each head's width in pixels, (K,), from its box or else from the point spacing."""
    if sample.boxes is not None:
        return np.sqrt(compute_box_areas(sample.boxes)).clip(min=2)
    if len(sample.points) < 4:
        return np.full(len(sample.points), _DEFAULT_HEAD_SIZE)
    # Under perspective, heads in the same image row have similar sizes, and the smallest
    # nearest-neighbor distances among them are about one head width.
    scaled_points = sample.points * (0.25, 1)
    neighbor_count = min(_NEIGHBOR_COUNT, len(scaled_points))
    _, neighbor_indices = KDTree(scaled_points).query(scaled_points, k=neighbor_count)
    spacing = np.quantile(compute_neighbor_distances(sample.points)[neighbor_indices], 0.3, axis=1)
    # In sparse scenes, head size grows sublinearly with spacing.
    return np.asarray(np.minimum(0.9 * spacing, 2 * spacing**0.7).clip(2, 100))


def estimate_object_width(image: ImageArray, points: Points) -> float:
    """Return the diameter with the highest radial contrast at `points`, relative to random points.

    The estimate is accurate to a factor of about 1.5, which suffices to select a scale factor.
    """
    rng, (height, width) = np.random.default_rng(0), image.shape[:2]
    object_points = rng.permutation(points)[:_MAX_SAMPLED_POINTS]
    random_points = rng.random((_MAX_SAMPLED_POINTS, 2)) * (width, height)
    contrast = _compute_ring_contrast(image, object_points)
    contrast -= _compute_ring_contrast(image, random_points)
    diameters = 2 * _RING_RADII[2:-2]
    spacing = np.median(compute_neighbor_distances(np.unique(points, axis=0)))
    max_diameter = min(_MAX_WIDTH_TO_SPACING_RATIO * spacing, min(height, width) / 2)
    return float(diameters[contrast[diameters <= max(diameters[0], max_diameter)].argmax()])


def _compute_ring_contrast(image: ImageArray, centers: Points) -> NDArray[np.float64]:
    """Return, per radius, the mean color distance between the rings just inside and outside it."""
    height, width = image.shape[:2]
    directions = np.stack([np.cos(_RING_ANGLES), np.sin(_RING_ANGLES)], axis=1)
    positions = centers[:, None, None] + _RING_RADII[:, None, None] * directions
    indices = positions.clip(0, (width - 1, height - 1)).astype(int)
    ring_colors = image[indices[..., 1], indices[..., 0]].mean(axis=2)
    return np.linalg.norm(ring_colors[:, 4:] - ring_colors[:, :-4], axis=2).mean(axis=0)
