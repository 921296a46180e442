"""MPSN's anchor sampling and box encoding (Eq. 7)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from headcount.core.array_types import Boxes
from headcount.core.box_ops import (
    compute_box_centers,
    compute_box_iou,
    compute_box_sizes,
    compute_containment_mask,
)
from headcount.learn.data.batch import Targets
from headcount.learn.data.crop import BoxLabels
from headcount.learn.models.layers import convert_to_xyxy
from headcount.learn.models.reference.mpsn import STRIDE, build_anchor_grid

IGNORE_LABEL = -1
_ANCHORS_PER_IMAGE, _MAX_POSITIVES_PER_IMAGE = 32, 16
_NEGATIVE_IOU_THRESHOLD, _POSITIVE_IOU_THRESHOLD = 0.3, 0.7

Indices = NDArray[np.intp]


def build_anchor_targets(
    labels: Sequence[BoxLabels],
    batch_shape: tuple[int, int],
    anchor_sizes: Sequence[int],
    rng: np.random.Generator,
) -> Targets:
    """Return `classes` (N, K), which is `IGNORE_LABEL` unless sampled, and `offsets` (N, K, 4)."""
    height, width = batch_shape
    centers, sizes = build_anchor_grid(height // STRIDE, width // STRIDE, anchor_sizes)
    anchors = convert_to_xyxy(centers, sizes, dim=3).reshape(-1, 4).double().numpy()
    classes = np.full((len(labels), len(anchors)), IGNORE_LABEL, np.int64)
    offsets = np.zeros((len(labels), len(anchors), 4), np.float32)
    for index, crop_labels in enumerate(labels):
        positives, box_indices, negatives = sample_anchors(anchors, crop_labels, rng)
        classes[index, positives], classes[index, negatives] = 1, 0
        offsets[index, positives] = encode_boxes(crop_labels.boxes[box_indices], anchors[positives])
    return {"classes": torch.from_numpy(classes), "offsets": torch.from_numpy(offsets)}


def sample_anchors(
    anchors: Boxes, labels: BoxLabels, rng: np.random.Generator
) -> tuple[Indices, Indices, Indices]:
    """Return the indices of the positive anchors, of their matched boxes, and of the negatives."""
    is_inside = (anchors[:, :2] >= 0).all(axis=1) & (anchors[:, 2:] <= labels.size_wh).all(axis=1)
    inside_indices, anchors = np.flatnonzero(is_inside), anchors[is_inside]
    iou = compute_box_iou(anchors, labels.boxes)
    max_iou = iou.max(axis=1, initial=0)
    # Without `iou > 0`, a box that overlaps no anchor would match all of them.
    is_best_match = (iou >= iou.max(axis=0, initial=0) - 1e-9) & (iou > 0)
    is_positive = (max_iou >= _POSITIVE_IOU_THRESHOLD) | is_best_match.any(axis=1)
    is_ignored = compute_containment_mask(compute_box_centers(anchors), labels.ignore_boxes)
    is_negative = (max_iou < _NEGATIVE_IOU_THRESHOLD) & ~is_positive & ~is_ignored
    positives = rng.permutation(np.flatnonzero(is_positive))[:_MAX_POSITIVES_PER_IMAGE]
    negatives = rng.permutation(np.flatnonzero(is_negative))[: _ANCHORS_PER_IMAGE - len(positives)]
    box_indices = iou[positives].argmax(axis=1) if len(positives) else positives
    return inside_indices[positives], box_indices, inside_indices[negatives]


def encode_boxes(boxes: Boxes, anchors: Boxes) -> NDArray[np.float64]:
    anchor_sizes = compute_box_sizes(anchors)
    center_offsets = (compute_box_centers(boxes) - compute_box_centers(anchors)) / anchor_sizes
    return np.hstack([center_offsets, np.log(compute_box_sizes(boxes) / anchor_sizes)])
