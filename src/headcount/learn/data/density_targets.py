"""Targets of the density counters."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from headcount.core.array_types import Points
from headcount.core.box_ops import compute_containment_mask
from headcount.learn.data.batch import Targets
from headcount.learn.data.crop import Crop, build_square_boxes
from headcount.learn.models.layers import build_cell_grid
from headcount.learn.models.reference.density import DensityCounter

CELL_SIZE = DensityCounter.tiling.density_stride


def build_bayesian_targets(crops: Sequence[Crop], batch_shape: tuple[int, int]) -> Targets:
    """Return the crops' concatenated `points`, their `point_counts`, `short_sides` and masks."""
    points = [_select_visible_points(crop) for crop in crops]
    return {
        "points": torch.from_numpy(np.concatenate(points)).float(),
        "point_counts": torch.tensor([len(crop_points) for crop_points in points]),
        "short_sides": torch.tensor([crop.source_short_side for crop in crops]),
        "valid_mask": _build_valid_masks(crops, batch_shape),
    }


def build_gaussian_targets(
    crops: Sequence[Crop], batch_shape: tuple[int, int], sigma: float
) -> Targets:
    """Return CAN's `density` (N, h, w). Reflection at the crop edges preserves the count."""
    densities = np.zeros((len(crops), *batch_shape), np.float32)
    for density, crop in zip(densities, crops, strict=True):
        (width, height), (x, y) = crop.size_wh, crop.points.T
        impulses = np.histogram2d(y, x, (height, width), [(0, height), (0, width)])[0]
        density[:height, :width] = cv2.GaussianBlur(
            impulses.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_REFLECT
        )
    cells = densities.reshape(len(crops), batch_shape[0] // CELL_SIZE, CELL_SIZE, -1, CELL_SIZE)
    return {
        "density": torch.from_numpy(cells.sum(axis=(2, 4))),
        "valid_mask": _build_valid_masks(crops, batch_shape),
    }


def _build_valid_masks(crops: Sequence[Crop], batch_shape: tuple[int, int]) -> Tensor:
    """Return a mask (N, h, w) of the cells that are neither padding nor ignored."""
    row_count, column_count = batch_shape[0] // CELL_SIZE, batch_shape[1] // CELL_SIZE
    centers = CELL_SIZE * build_cell_grid(row_count, column_count).flatten(0, 1).double().numpy()
    masks = [
        (centers - CELL_SIZE / 2 < crop.size_wh).all(axis=1)
        & ~compute_containment_mask(centers, crop.ignore_boxes)
        for crop in crops
    ]
    return torch.from_numpy(np.reshape(masks, (-1, row_count, column_count)))


def _select_visible_points(crop: Crop) -> Points:
    """Keep heads at least half inside the crop; their size is 0.8 x the mean 3-NN distance."""
    spacing = KDTree(crop.points).query(crop.points, k=[2, 3, 4])[0].mean(axis=1)
    boxes = build_square_boxes(crop.points, (0.8 * spacing).clip(4, 40))
    _, visible_fractions = crop.clip_boxes(boxes)
    return crop.points[visible_fractions >= 0.5]
