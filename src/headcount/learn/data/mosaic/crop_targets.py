"""Samples the transforms and draws the targets of a batch, in one call that releases the GIL."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headcount.core.jit import jit_compile
from headcount.learn.data.mosaic.geometry import (
    MIN_CROWD_COUNT,
    GeometryConfig,
    Transform,
    fill_affine_matrix,
    sample_transform,
    transform_box,
)
from headcount.learn.data.mosaic.label_table import (
    BOX_WEIGHT,
    CENTER_X,
    CENTER_Y,
    HEIGHT,
    NEIGHBOR_DISTANCE,
    WIDTH,
    FloatArray,
    LabelTable,
)
from headcount.learn.data.mosaic.target_maps import (
    DENSITY_STRIDE,
    SIGMA,
    Region,
    add_density,
    assign_cells,
    compute_sigma,
    draw_flow,
    get_cell_window,
)

_MIN_ISOLATED_HEAD_SIZE = 5.0  # outside a crowd, a smaller head is not recognizable
# A region's loss is weighted by (1 + heads per area / offset) ** exponent, or crowds dominate it.
_REFERENCE_AREA, _HEAD_COUNT_OFFSET, _HEAD_COUNT_EXPONENT = 384**2, 12, -0.9


class CropTargets(NamedTuple):
    """N crops of S by S pixels. The first M have motion."""

    heads: FloatArray  # (N, K, HEAD_COLUMN_COUNT); row 0 stands for the background
    head_indices: NDArray[np.int16]  # (N, S/2, S/2) the row of `heads` that a cell belongs to
    density: FloatArray  # (N, S/4, S/4)
    loss_weights: FloatArray  # (N, S/4, S/4); 0 in ignored regions
    flow: FloatArray  # (M, S/4, S/4, 2)


@jit_compile
def build_crop_targets(
    crops: CropTargets,
    layout: NDArray[np.int64],
    original_sizes: NDArray[np.float64],
    table: LabelTable,
    config: GeometryConfig,
    seed: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Fill `crops`. Return each region's affine matrix, and each crop's smallest typical head size.

    `layout` has a row per region, sorted by crop: crop index, image index in `table`, left, top,
    right, bottom. `original_sizes` has a row per region.
    """
    np.random.seed(seed)
    crops.heads.fill(1)
    crops.head_indices.fill(0)
    crops.density.fill(0)
    crops.flow.fill(0)
    head_counts = np.ones(len(crops.heads), np.int64)
    min_head_sizes = np.full(len(crops.heads), np.inf)
    matrices = np.empty((len(layout), 2, 3))
    for index in range(len(layout)):
        crop_index, image_index, left, top, right, bottom = layout[index]
        heads = table.heads[table.head_offsets[image_index] : table.head_offsets[image_index + 1]]
        ignore_start, ignore_stop = table.ignore_offsets[image_index : image_index + 2]
        region, size = (
            (left, top, right, bottom),
            (original_sizes[index, 0], original_sizes[index, 1]),
        )
        median_size, base_scale = table.median_sizes[image_index], table.base_scales[image_index]
        transform = sample_transform(
            heads, median_size, base_scale, size, (right - left, bottom - top), config
        )
        fill_affine_matrix(matrices[index], transform, (right - left, bottom - top))
        ignore_regions = table.ignore_regions[ignore_start:ignore_stop]
        head_counts[crop_index] = _draw_targets(
            crops, crop_index, head_counts[crop_index], heads, ignore_regions, transform, region
        )
        if median_size:
            scaled_size = median_size * transform.scale_y
            min_head_sizes[crop_index] = min(min_head_sizes[crop_index], scaled_size)
    for crop_index in range(len(crops.flow)):
        draw_flow(crops.flow[crop_index], crops.heads[crop_index, 1 : head_counts[crop_index]])
    return matrices, min_head_sizes


@jit_compile
def _draw_targets(
    crops: CropTargets,
    crop_index: int,
    first_row: int,
    source_heads: FloatArray,
    ignore_regions: FloatArray,
    transform: Transform,
    region: Region,
) -> int:
    """Append the region's heads at `first_row` of the crop's, and return the next free row."""
    heads, weights, row = crops.heads[crop_index], crops.loss_weights[crop_index], first_row
    left, top, right, bottom = region
    center_x, center_y = (left + right) / 2, (top + bottom) / 2
    _fill_box(weights, center_x, center_y, float(right - left), float(bottom - top), region, 1.0)
    for ignore_region in ignore_regions:
        x, y, width, height = transform_box(ignore_region, transform)
        _fill_box(weights, center_x + x, center_y + y, width, height, region, 0.0)
    min_size = 0.0 if len(source_heads) >= MIN_CROWD_COUNT else _MIN_ISOLATED_HEAD_SIZE
    for source_head in source_heads:
        x, y, width, height = transform_box(source_head, transform)
        x, y, size = center_x + x, center_y + y, math.sqrt(width * height)
        if left <= x < right and top <= y < bottom and size >= min_size and row < len(heads):
            head = heads[row]
            head[CENTER_X], head[CENTER_Y], head[WIDTH], head[HEIGHT] = x, y, width, height
            head[SIGMA] = compute_sigma(size, source_head[NEIGHBOR_DISTANCE] * transform.scale_y)
            head[BOX_WEIGHT] = source_head[BOX_WEIGHT]
            assign_cells(crops.head_indices[crop_index], heads, row, region)
            add_density(crops.density[crop_index], x, y, size, region)
            row += 1
        else:  # neither a head nor background: most of it is outside, or it is too small
            _fill_box(weights, x, y, 0.7 * width, 0.7 * height, region, 0.0)
    for head in heads[first_row:row]:  # an ignored region does not hide a labeled head
        _fill_box(
            weights,
            head[CENTER_X],
            head[CENTER_Y],
            4.0 * head[SIGMA],
            4.0 * head[SIGMA],
            region,
            1.0,
        )
    relative_count = (row - first_row) * _REFERENCE_AREA / ((right - left) * (bottom - top))
    region_weight = (1 + relative_count / _HEAD_COUNT_OFFSET) ** _HEAD_COUNT_EXPONENT
    for cell_row in range(top // DENSITY_STRIDE, bottom // DENSITY_STRIDE):
        for cell_column in range(left // DENSITY_STRIDE, right // DENSITY_STRIDE):
            weights[cell_row, cell_column] *= region_weight
    return row


@jit_compile
def _fill_box(
    weights: FloatArray,
    x: float,
    y: float,
    width: float,
    height: float,
    region: Region,
    value: float,
) -> None:
    left, top, right, bottom = get_cell_window(x, y, width / 2, height / 2, region, DENSITY_STRIDE)
    for row in range(top, bottom):
        for column in range(left, right):
            weights[row, column] = value
