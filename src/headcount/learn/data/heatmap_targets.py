"""The compact detector's targets: a Gaussian heatmap per stride, with a box for each cell."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from headcount.core.array_types import Boxes
from headcount.core.box_ops import compute_box_areas
from headcount.core.jit import jit_compile
from headcount.learn.data.batch import Targets
from headcount.learn.data.crop import BoxLabels
from headcount.learn.models.compact_detector import STRIDES

# The box sizes in pixels that each stride is trained on. The ranges overlap, so that a head at a
# boundary scores high at one stride or the other.
_SIZE_RANGES = ((0, 32), (22, 72), (50, np.inf))
_RELATIVE_SIGMA = 0.18  # the Gaussian's standard deviation, as a fraction of the box size
_COUNT_OFFSET = 4  # added to each crop's box count to bound the loss of sparse crops


def build_heatmap_targets(labels: Sequence[BoxLabels], batch_shape: tuple[int, int]) -> Targets:
    """Return normalized `crop_weights` (N,), `has_box_annotations` (N,) and a map per stride.

    The channels of `stride_S`, (N, 8, H/S, W/S), are the heatmap, the valid mask, the box loss
    weight, the box index, and the box as x1, y1, x2, y2.
    """
    box_counts = np.array([len(crop_labels.boxes) for crop_labels in labels])
    # Sparse crops weigh more per head, since one miss is a larger relative count error there.
    crop_weights = (1 + box_counts / _COUNT_OFFSET) ** -0.5
    crop_weights /= crop_weights @ (box_counts + _COUNT_OFFSET)
    targets = {
        "crop_weights": torch.from_numpy(crop_weights).float(),
        "has_box_annotations": torch.tensor([crop.has_box_annotations for crop in labels]),
    }
    for stride, size_range in zip(STRIDES, _SIZE_RANGES, strict=True):
        maps = [_build_level_target(crop, batch_shape, stride, size_range) for crop in labels]
        targets[f"stride_{stride}"] = torch.from_numpy(np.stack(maps))
    return targets


def _build_level_target(
    labels: BoxLabels, batch_shape: tuple[int, int], stride: int, size_range: tuple[float, float]
) -> NDArray[np.float32]:
    (height, width), (min_size, max_size) = batch_shape, size_range
    target = np.zeros((8, height // stride, width // stride), np.float32)
    sizes = np.sqrt(compute_box_areas(labels.boxes))
    _draw_gaussians(target, labels.boxes[(sizes > min_size) & (sizes <= max_size)], stride)
    heatmap, valid_mask = target[:2]
    valid_mask[:] = 1
    for x1, y1, x2, y2 in np.rint(labels.ignore_boxes / stride).clip(min=0).astype(int):
        valid_mask[y1:y2, x1:x2] = heatmap[y1:y2, x1:x2] > 0.05
    return target


@jit_compile
def _draw_gaussians(target: NDArray[np.float32], boxes: Boxes, stride: int) -> None:
    _, height, width = target.shape
    for box_index, box in enumerate(boxes):
        x1, y1, x2, y2 = box / stride
        cx, cy = (x1 + x2) / 2 - 0.5, (y1 + y2) / 2 - 0.5
        sigma_x = max(0.55, _RELATIVE_SIGMA * (x2 - x1))
        sigma_y = max(0.55, _RELATIVE_SIGMA * (y2 - y1))
        columns = np.arange(max(0, int(cx - 3 * sigma_x)), min(width, int(cx + 3 * sigma_x) + 2))
        rows = np.arange(max(0, int(cy - 3 * sigma_y)), min(height, int(cy + 3 * sigma_y) + 2))
        kernel_x = np.exp(-0.5 * ((columns - cx) / sigma_x) ** 2)
        kernel_y = np.exp(-0.5 * ((rows - cy) / sigma_y) ** 2)
        # A peak of exactly 1 makes the score independent of the center's position in its cell.
        gaussian = np.outer(kernel_y / kernel_y.max(), kernel_x / kernel_x.max())
        box_weights = np.where(gaussian > 0.3, gaussian, 0)
        box_weights /= box_weights.sum()
        for row_index, y in enumerate(rows):
            for column_index, x in enumerate(columns):
                if gaussian[row_index, column_index] > target[0, y, x]:
                    target[0, y, x], target[2, y, x] = (
                        gaussian[row_index, column_index],
                        box_weights[row_index, column_index],
                    )
                    target[3, y, x], target[4:, y, x] = box_index, box
