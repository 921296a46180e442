"""COCO's average precision at IoU 0.5, pooled over all images."""

import numpy as np

from headcount.core.array_types import BoolArray, Boxes, Scores
from headcount.core.box_ops import compute_box_iou

_IOU_THRESHOLD = 0.5
_RECALL_THRESHOLDS = np.linspace(0, 1, 101)


def match_boxes(true_boxes: Boxes, predicted_boxes: Boxes) -> BoolArray:
    """Greedily match `predicted_boxes`, sorted by descending score. Return the true positives."""
    is_matched = np.zeros(len(predicted_boxes), np.bool_)
    ious = compute_box_iou(predicted_boxes, true_boxes)
    for index in np.flatnonzero((ious >= _IOU_THRESHOLD).any(axis=1)):
        # COCO breaks a tie in favor of the last ground-truth box.
        best_index = np.flatnonzero(ious[index] == ious[index].max())[-1]
        if ious[index, best_index] >= _IOU_THRESHOLD:
            is_matched[index] = True
            ious[:, best_index] = 0
    return is_matched


def compute_average_precision(scores: Scores, is_matched: BoolArray, true_count: int) -> float:
    """Return the mean interpolated precision at 101 recall thresholds."""
    true_positives = np.cumsum(is_matched[np.argsort(-scores, kind="stable")])
    # The appended zero is the precision at a recall that is never reached.
    precisions = np.append(true_positives / np.arange(1, len(true_positives) + 1), 0)
    interpolated_precisions = np.flip(np.maximum.accumulate(np.flip(precisions)))
    recalls = true_positives / true_count
    return float(interpolated_precisions[np.searchsorted(recalls, _RECALL_THRESHOLDS)].mean())
