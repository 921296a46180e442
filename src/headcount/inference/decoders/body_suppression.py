"""Excluding bodies from fine pyramid levels, where patterned clothing resembles a far crowd.

Only a nearer object can occlude a body, so a much smaller head is never in front of one.
"""

import numpy as np

from headcount.core.array_types import BoolArray, Boxes
from headcount.core.detections import Detections
from headcount.inference.pyramid import PyramidLevel
from headcount.model_card.decoder_configs import BodySuppressionConfig


class BodySuppressor:
    """Body boxes estimated from head detections, per pyramid level."""

    def __init__(self, config: BodySuppressionConfig, density_stride: int) -> None:
        self._config, self._stride = config, density_stride
        self._boxes_by_scale: dict[float, Boxes] = {}  # in pixels at scale factor 1

    def add_heads(self, level: PyramidLevel, heads: Detections) -> None:
        """Record the bodies of `heads`, whose points are in pixels at the level's scale."""
        points = heads.points[heads.scores >= self._config.min_head_score]
        x, y = (points // self._stride).astype(int).T
        offsets = np.array(self._config.body_box) * level.head_size[y, x, None]
        boxes = np.hstack([points, points]) + offsets
        self._boxes_by_scale[level.scale_factor] = boxes / level.scale_factor

    def exclude_bodies(self, level: PyramidLevel) -> BoolArray:
        """Return the level's assignment mask without the bodies found at much coarser levels."""
        mask = level.assignment_mask.copy()
        for scale_factor, boxes in self._boxes_by_scale.items():
            if level.scale_factor >= self._config.min_scale_ratio * scale_factor:
                cell_boxes = np.rint(boxes * level.scale_factor / self._stride).clip(0).astype(int)
                for left, top, right, bottom in cell_boxes:
                    mask[top:bottom, left:right] = False
        return mask
