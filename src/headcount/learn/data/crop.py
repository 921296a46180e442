"""An image region with its labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Boxes, ImageArray, ImageSize, Points, get_image_size
from headcount.core.box_ops import compute_box_areas
from headcount.datasets.sample import sort_box_corners

# A head whose visible fraction is between these values is neither a positive nor background.
_MAX_BACKGROUND_VISIBILITY, _MIN_POSITIVE_VISIBILITY = 0.15, 0.5


@dataclass(frozen=True)
class BoxLabels:
    """The detection labels of one crop."""

    boxes: Boxes  # clipped to the crop
    ignore_boxes: Boxes
    size_wh: ImageSize  # of the crop, without padding
    has_box_annotations: bool  # if False, `boxes` are squares of estimated size around points


@dataclass(frozen=True)
class Crop:
    """Coordinates are in crop pixels. Labels may lie outside the crop."""

    image: ImageArray
    points: Points
    object_sizes: NDArray[np.float64]  # (K,) widths
    ignore_boxes: Boxes
    boxes: Boxes | None = None  # None for point annotations
    previous_image: ImageArray | None = None  # the same region of the previous frame
    source_short_side: float = 1  # of the uncropped image, at the crop's scale

    @property
    def size_wh(self) -> ImageSize:
        return get_image_size(self.image)

    def clip_boxes(self, boxes: Boxes) -> tuple[Boxes, NDArray[np.float64]]:
        """Return `boxes` clipped to the crop, and the visible fraction of each box's area."""
        clipped_boxes = boxes.clip(0, self.size_wh.xyxy)
        areas = compute_box_areas(boxes).clip(min=1e-6)
        return clipped_boxes, compute_box_areas(clipped_boxes) / areas

    def extract_box_labels(self) -> BoxLabels:
        boxes, visibility = self.clip_boxes(
            build_square_boxes(self.points, self.object_sizes) if self.boxes is None else self.boxes
        )
        is_positive = visibility >= _MIN_POSITIVE_VISIBILITY
        is_truncated = ~is_positive & (visibility > _MAX_BACKGROUND_VISIBILITY)
        ignore_boxes = np.vstack([self.ignore_boxes, boxes[is_truncated]])
        return BoxLabels(boxes[is_positive], ignore_boxes, self.size_wh, self.boxes is not None)

    def reorient_randomly(self, rng: np.random.Generator) -> Self:
        """Flip vertically and transpose, each with probability 0.5."""
        axis_order = [1, 0] if rng.random() < 0.5 else [0, 1]
        y_sign = -1 if rng.random() < 0.5 else 1
        y_offset = len(self.image) if y_sign < 0 else 0

        def transform_points(points: Points) -> Points:
            return (points * (1, y_sign) + (0, y_offset))[..., axis_order]

        def transform_image(image: ImageArray) -> ImageArray:
            return np.ascontiguousarray(image[::y_sign].transpose(*axis_order, 2))

        previous_image = self.previous_image
        return replace(
            self,
            image=transform_image(self.image),
            points=transform_points(self.points),
            ignore_boxes=transform_boxes(self.ignore_boxes, transform_points),
            boxes=None if self.boxes is None else transform_boxes(self.boxes, transform_points),
            previous_image=None if previous_image is None else transform_image(previous_image),
        )


def transform_boxes(boxes: Boxes, transform_points: Callable[[Points], Points]) -> Boxes:
    return sort_box_corners(transform_points(boxes.reshape(-1, 2, 2)))


def build_square_boxes(centers: Points, sizes: NDArray[np.float64]) -> Boxes:
    half_sizes = sizes[:, None] / 2
    return np.hstack([centers - half_sizes, centers + half_sizes])
