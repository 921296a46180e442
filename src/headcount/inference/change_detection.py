"""Finding the region of a fixed camera's frame that changed, so that the rest is not inferred."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from headcount.core.array_types import BoolArray, Boxes, ImageArray, ceil_divide, get_image_size
from headcount.core.detections import Detections
from headcount.inference.windows import Window, expand_window, find_bounding_window
from headcount.model_card.input_configs import ChangeDetectionConfig


class RegionOfInterest(NamedTuple):
    input_window: Window  # the network's input: `changed_window` with context
    changed_window: Window
    frame_shape: tuple[int, ...]
    box_jitter: int = 0

    @classmethod
    def full(cls, frame_shape: tuple[int, ...], box_jitter: int = 0) -> "RegionOfInterest":
        window = tuple(slice(0, side) for side in frame_shape)
        return cls(window, window, frame_shape, box_jitter)

    def merge_detections(self, cached: Detections, inferred: Detections) -> Detections:
        """Replace the `cached` boxes in this region with the `inferred` ones.

        A head on the region's border may be kept from both, for NMS to resolve; it is never lost.
        """
        is_accepted = self._compute_coverage_mask(inferred.get_boxes(), self.box_jitter)
        is_stale = self._compute_coverage_mask(cached.get_boxes(), 0)
        return Detections.concatenate([inferred[is_accepted], cached[~is_stale]])

    def _compute_coverage_mask(self, boxes: Boxes, tolerance: int) -> BoolArray:
        """Return which `boxes` touch `changed_window` and are not truncated by `input_window`."""
        is_covered, inset = np.ones(len(boxes), bool), 2 * self.box_jitter - tolerance
        for axis, column in enumerate((1, 0)):  # rows are y, columns are x
            inferred, changed_span = self.input_window[axis], self.changed_window[axis]
            length = self.frame_shape[axis]
            start, stop = boxes[:, column].clip(0, length), boxes[:, column + 2].clip(0, length)
            is_covered &= (stop >= changed_span.start - tolerance) & (
                start <= changed_span.stop + tolerance
            )
            is_covered &= (start >= inferred.start + inset) | (inferred.start == 0)
            is_covered &= (stop <= inferred.stop - inset) | (inferred.stop == length)
        return is_covered


class ChangeDetector:
    """Compares each cell with its value when last inferred, so that slow changes accumulate."""

    def __init__(self) -> None:
        self._reference_cells = np.empty((0, 0, 3), np.uint8)
        self._refresh_time = -math.inf
        self._threshold = 0

    def update(
        self, frame: ImageArray, time: float, config: ChangeDetectionConfig, size_multiple: int
    ) -> RegionOfInterest | None:
        """Return the region that the caller must infer, or None if nothing changed."""
        shape, cell_size = frame.shape[:2], config.cell_size
        grid_size = [ceil_divide(side, cell_size) for side in get_image_size(frame)]
        cells = np.asarray(cv2.resize(frame, grid_size, interpolation=cv2.INTER_AREA), np.uint8)
        is_fresh = 0 <= time - self._refresh_time < config.refresh_seconds
        if cells.shape != self._reference_cells.shape or not is_fresh:
            contrast = np.ptp(np.quantile(cells[::4, ::4], config.contrast_quantiles))
            self._threshold = int(config.min_contrast_fraction * contrast)
            self._reference_cells, self._refresh_time = cells, time
            return RegionOfInterest.full(shape, config.box_jitter)
        changed_cells = find_bounding_window(
            cv2.absdiff(cells, self._reference_cells) > self._threshold
        )
        if changed_cells is None:
            return None
        self._reference_cells[changed_cells] = cells[changed_cells]
        changed_window = tuple(
            slice(span.start * cell_size, span.stop * cell_size) for span in changed_cells
        )
        input_window = expand_window(changed_window, shape, config.context_margin, size_multiple)
        return RegionOfInterest(input_window, changed_window, shape, config.box_jitter)
