"""Targets of the detectors."""

from collections.abc import Sequence

import numpy as np
import torch

from headcount.core.box_ops import compute_box_centers, compute_box_sizes
from headcount.learn.data.anchor_targets import build_anchor_targets
from headcount.learn.data.batch import Targets
from headcount.learn.data.crop import BoxLabels, Crop
from headcount.learn.data.heatmap_targets import build_heatmap_targets
from headcount.learn.recipe import NetworkRecipe


def build_detection_targets(
    crops: Sequence[Crop],
    batch_shape: tuple[int, int],
    recipe: NetworkRecipe,
    rng: np.random.Generator,
) -> Targets:
    """Build the targets of `DETECTION_LOSSES[recipe.architecture]`."""
    labels = [crop.extract_box_labels() for crop in crops]
    if recipe.architecture == "mpsn":
        return build_anchor_targets(labels, batch_shape, recipe.anchors, rng)
    if recipe.architecture == "detr":
        return build_detr_targets(labels, batch_shape)
    return build_heatmap_targets(labels, batch_shape)


def build_detr_targets(labels: Sequence[BoxLabels], batch_shape: tuple[int, int]) -> Targets:
    """Return the crops' concatenated `boxes` as normalized cx, cy, w, h, and their `box_counts`."""
    height, width = batch_shape
    boxes = np.concatenate([crop_labels.boxes for crop_labels in labels])
    boxes_cxcywh = np.hstack([compute_box_centers(boxes), compute_box_sizes(boxes)])
    return {
        "boxes": torch.from_numpy(boxes_cxcywh / (width, height, width, height)).float(),
        "box_counts": torch.tensor([len(crop_labels.boxes) for crop_labels in labels]),
    }
