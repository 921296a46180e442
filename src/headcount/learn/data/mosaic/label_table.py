"""The labels of all training images, in flat arrays that Numba kernels can index."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headcount.core.box_ops import compute_box_centers, compute_box_sizes
from headcount.datasets import Sample
from headcount.learn.data.training_data import TrainingData
from headcount.topology.dot_map import compute_neighbor_distances

FloatArray = NDArray[np.float32]

# The columns of a head, in pixels except for the weight of its box loss.
CENTER_X, CENTER_Y, WIDTH, HEIGHT, NEIGHBOR_DISTANCE, BOX_WEIGHT = range(6)
HEAD_COLUMN_COUNT = 6

# A point label's size is estimated from its neighbors' spacing, which is reliable only for the
# small heads of a dense crowd. Larger heads learn their size from box labels.
_ESTIMATED_BOX_WEIGHT, _RELIABLE_SIZE_ESTIMATE = 0.2, 10.0


class LabelTable(NamedTuple):
    """Image `i` has the rows `offsets[i]:offsets[i + 1]`. The last image is a placeholder."""

    heads: FloatArray  # (K, HEAD_COLUMN_COUNT)
    head_offsets: NDArray[np.int64]
    ignore_regions: FloatArray  # (M, 4) as center x, center y, width, height
    ignore_offsets: NDArray[np.int64]
    median_sizes: FloatArray  # per image; 0 without heads
    base_scales: FloatArray  # per image, the center of its distribution of scale factors


def build_label_table(
    data: TrainingData, get_base_scale: Callable[[float | None], float]
) -> LabelTable:
    """`get_base_scale` receives an image's median head size, or None if it has no heads."""
    no_heads, no_regions = np.empty((0, HEAD_COLUMN_COUNT)), np.empty((0, 4))
    heads = [
        _build_head_rows(training_sample, data) if len(training_sample.points) else no_heads
        for training_sample in data.samples
    ]
    heads.append(no_heads)
    ignore_boxes = [*(sample.ignore_boxes for sample in data.samples), no_regions]
    boxes = np.concatenate(ignore_boxes)
    median_sizes = [_compute_median_size(rows) for rows in heads]
    return LabelTable(
        np.concatenate(heads).astype(np.float32),
        np.cumsum([0, *map(len, heads)]),
        np.hstack([compute_box_centers(boxes), compute_box_sizes(boxes)]).astype(np.float32),
        np.cumsum([0, *map(len, ignore_boxes)]),
        np.array(median_sizes, np.float32),
        np.array([get_base_scale(size or None) for size in median_sizes], np.float32),
    )


def _build_head_rows(sample: Sample, data: TrainingData) -> NDArray[np.float64]:
    rows = np.empty((len(sample.points), HEAD_COLUMN_COUNT))
    rows[:, :WIDTH] = sample.points
    rows[:, BOX_WEIGHT] = 1
    if sample.boxes is None:
        rows[:, WIDTH] = rows[:, HEIGHT] = sizes = data.get_object_sizes(sample)
        if sample not in data.object_widths:
            reliability = (_RELIABLE_SIZE_ESTIMATE / sizes).clip(max=1) ** 2
            rows[:, BOX_WEIGHT] = _ESTIMATED_BOX_WEIGHT * reliability
    else:
        rows[:, WIDTH : HEIGHT + 1] = compute_box_sizes(sample.boxes).clip(min=2)
    rows[:, NEIGHBOR_DISTANCE] = compute_neighbor_distances(sample.points)
    return rows


def _compute_median_size(heads: NDArray[np.float64]) -> float:
    areas = np.sort(heads[:, WIDTH] * heads[:, HEIGHT])
    return float(areas[len(areas) // 2] ** 0.5) if len(areas) else 0.0
