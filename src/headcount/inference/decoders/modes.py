"""The modes of a level's likelihood, found window by window."""

from dataclasses import replace

import numpy as np

from headcount.core.array_types import FloatMap
from headcount.core.detections import Detections
from headcount.inference.pyramid import PyramidLevel, smooth_map
from headcount.inference.windows import compute_tiles, crop_windows_to_mask, expand_window
from headcount.model_card import TilingConfig
from headcount.model_card.decoder_configs import ModeDecoderConfig
from headcount.topology.peaks import find_persistent_modes


def find_level_modes(
    level: PyramidLevel, tiling: TilingConfig, config: ModeDecoderConfig
) -> Detections:
    """Return the modes in and near the level's assigned cells, in pixels at its scale.

    All windows read the same stitched map, so a mode on a seam belongs to exactly one of them.
    """
    shape, parts = level.likelihood.shape, []
    windows = crop_windows_to_mask(
        compute_tiles(shape, config.window_size),
        level.assignment_mask,
        tiling.density_stride // tiling.likelihood_stride,
        tiling.mask_margin_cells,
    )
    for rows, columns in windows:
        outer_rows, outer_columns = expand_window((rows, columns), shape, config.window_margin)
        likelihood = smooth_map(level.likelihood[outer_rows, outer_columns], config.smoothing_sigma)
        points, scores = find_persistent_modes(likelihood, config.min_score)
        points += (outer_columns.start, outer_rows.start)
        is_in_range = (points >= (columns.start, rows.start)) & (points < (columns.stop, rows.stop))
        is_inside = is_in_range.all(axis=1)
        parts.append(Detections(points[is_inside] * tiling.likelihood_stride, scores[is_inside]))
    modes = Detections.concatenate(parts)
    return modes if level.box is None else _read_boxes(modes, level.box, tiling.density_stride)


def _read_boxes(modes: Detections, box_map: FloatMap, stride: int) -> Detections:
    cells = (modes.points // stride).astype(int)
    offsets, sizes = np.split(box_map[cells[:, 1], cells[:, 0]], 2, axis=1)
    centers = (cells + 0.5) * stride + offsets
    return replace(modes, boxes=np.hstack([centers - sizes / 2, centers + sizes / 2]))
