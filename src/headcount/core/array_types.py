"""Array type aliases, and the integer and size arithmetic that goes with them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ImageArray = NDArray[np.uint8]  # (H, W, 3), RGB
FloatMap = NDArray[np.float32]  # (H, W), a network output or a map derived from one
BoolArray = NDArray[np.bool_]
Points = NDArray[np.float64]  # (K, 2) as x, y
Boxes = NDArray[np.float64]  # (K, 4) as x1, y1, x2, y2
Scores = NDArray[np.float64]  # (K,)


class ImageSize(NamedTuple):
    """A size in pixels, in the order that OpenCV, Pillow and point coordinates use."""

    width: int
    height: int

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        """The factors that convert normalized box coordinates to pixels."""
        return self.width, self.height, self.width, self.height


def get_image_size(image: NDArray[Any]) -> ImageSize:
    """Return the width and height of an array of shape (H, W) or (H, W, C)."""
    return ImageSize(image.shape[1], image.shape[0])


def ceil_divide(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor


def round_up(value: int, multiple: int) -> int:
    return ceil_divide(value, multiple) * multiple
