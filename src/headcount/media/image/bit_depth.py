"""Conversion of high-bit-depth images, whose files do not state the sensor's white level."""

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.errors import PhotoError

_INTEGER_WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)
_FLOAT_OVERSHOOT = 1.25  # resampling overshoots, which must not select the next white level
_MAX_CLIPPED_FRACTION = 0.05  # above this, the image is not from the model's camera
_MAX_HOT_PIXEL_FRACTION = 0.005
_HOT_PIXEL_KERNEL = np.ones((4, 4), np.uint8)  # demosaicing spreads a hot pixel over 3x3


def estimate_white_level(array: NDArray[np.generic]) -> int:
    """Return the lowest common white level that covers `array`, ignoring hot pixels."""
    min_value, max_value = float(array.min()), float(array.max())
    levels = (1, *_INTEGER_WHITE_LEVELS) if array.dtype.kind in "bf" else _INTEGER_WHITE_LEVELS
    overshoot = _FLOAT_OVERSHOOT if array.dtype.kind == "f" else 1
    if max_value <= levels[-1] * overshoot:
        for level in levels:
            limit = level * overshoot
            if min_value >= level - limit and (
                max_value <= limit or _is_hot_pixel_mask(np.greater(array, limit))
            ):
                return level
            if max_value <= limit:
                break
    raise PhotoError(
        f"pixel values must be in 0 to 1, 0 to 255 or 0 to 65535, "
        f"got {min_value:g} to {max_value:g}"
    )


def _is_hot_pixel_mask(mask: NDArray[np.bool_]) -> bool:
    """Return whether `mask` has only sparse points and lines, too thin to be scene content."""
    if np.count_nonzero(mask) > _MAX_HOT_PIXEL_FRACTION * mask.size:
        return False
    pixel_mask = np.asarray(np.atleast_3d(mask).any(axis=2), np.uint8)
    return not cv2.erode(pixel_mask, _HOT_PIXEL_KERNEL, borderValue=0).any()


def convert_to_8_bits(array: NDArray[np.generic], white_level: int | None) -> NDArray[np.uint8]:
    """Scale `array` to 0-255. A fixed `white_level` keeps brightness constant across a series."""
    estimated_level = estimate_white_level(array)
    if (
        not white_level
        or estimated_level == 1
        or (
            estimated_level > white_level
            and np.greater(array, white_level).mean() > _MAX_CLIPPED_FRACTION
        )
    ):
        white_level = estimated_level
    scaled_array = np.multiply(array, 255 / white_level, dtype=np.float32)
    return np.rint(scaled_array.clip(0, 255, out=scaled_array), out=scaled_array).astype(np.uint8)
