"""Geometry of boxes, each array (K, 4) as x1, y1, x2, y2."""

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray, Boxes, Points


def compute_box_centers(boxes: Boxes) -> Points:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def compute_box_sizes(boxes: Boxes) -> NDArray[np.float64]:
    """Return widths and heights, (K, 2)."""
    return boxes[:, 2:] - boxes[:, :2]


def compute_box_areas(boxes: Boxes) -> NDArray[np.float64]:
    return compute_box_sizes(boxes).prod(axis=1)


def compute_box_iou(boxes_a: Boxes, boxes_b: Boxes) -> NDArray[np.float64]:
    """Return the intersection over union of every pair, (K, M)."""
    top_left = np.maximum(boxes_a[:, None, :2], boxes_b[:, :2])
    bottom_right = np.minimum(boxes_a[:, None, 2:], boxes_b[:, 2:])
    intersection = (bottom_right - top_left).clip(min=0).prod(axis=2)
    union = compute_box_areas(boxes_a)[:, None] + compute_box_areas(boxes_b) - intersection
    return intersection / union.clip(min=1e-12)


def compute_containment_mask(points: Points, boxes: Boxes) -> BoolArray:
    """Return which `points` lie in at least one of `boxes`, edges included, (K,)."""
    is_in_range = (points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:])
    return np.asarray(np.any(np.all(is_in_range, axis=2), axis=1))
