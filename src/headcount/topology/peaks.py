"""From a likelihood map to points, by the paper's double threshold or by persistence.

Both return points (K, 2) as x, y in map cells, where cell 0 spans 0 to 1, and scores (K,).
"""

import numpy as np
from numpy.typing import NDArray

from headcount.topology.pairs import persistence_pairs

ScoredPoints = tuple[NDArray[np.float64], NDArray[np.float64]]


def apply_double_threshold(
    likelihood: NDArray[np.floating], high: float, low: float
) -> NDArray[np.bool_]:
    """Return the dot map: the 8-connected regions above `low` that exceed `high` somewhere."""
    from scipy import ndimage  # slow to import, and the bundled models do not need it

    return np.asarray(
        ndimage.binary_propagation(likelihood > high, np.ones((3, 3)), mask=likelihood > low)
    )


def find_blob_centroids(likelihood: NDArray[np.floating], mask: NDArray[np.bool_]) -> ScoredPoints:
    """Return the centroid and peak likelihood of every 8-connected blob of `mask`."""
    from scipy import ndimage

    labels, blob_count = ndimage.label(mask, np.ones((3, 3)))
    y, x = np.nonzero(mask)
    blob_indices = labels[y, x] - 1
    areas = np.bincount(blob_indices, minlength=blob_count)
    centroids = np.stack(
        [np.bincount(blob_indices, axis, blob_count) / areas for axis in (x, y)], axis=1
    )
    peak_values = np.zeros(blob_count)
    np.maximum.at(peak_values, blob_indices, likelihood[y, x])
    return centroids + 0.5, peak_values


def find_persistent_modes(likelihood: NDArray[np.floating], min_persistence: float) -> ScoredPoints:
    """Return the modes with at least `min_persistence`, at subpixel positions."""
    # Values this low hold no selected mode, and the kernel is much faster on a flat region.
    pairs = persistence_pairs(np.maximum(likelihood, min_persistence / 2))
    is_selected = pairs.persistence >= min_persistence
    y, x = np.divmod(pairs.mode[is_selected], likelihood.shape[1])
    points = np.stack(
        [_interpolate_peak(likelihood, y, x), _interpolate_peak(likelihood.T, x, y)], axis=1
    )
    return points, pairs.persistence[is_selected].astype(np.float64)


def _interpolate_peak(
    likelihood: NDArray[np.floating], row: NDArray[np.int64], column: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the x of the parabola through each mode and its neighbors, clipped to its cell."""
    last_column = likelihood.shape[1] - 1
    before, center, after = (
        likelihood[row, (column + offset).clip(0, last_column)] for offset in (-1, 0, 1)
    )
    shift = (after - before) / (2 * (2 * center - before - after)).clip(min=1e-9)
    return column + 0.5 + shift.clip(-0.49, 0.49)
