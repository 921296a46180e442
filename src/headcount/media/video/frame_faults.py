"""Detection of frames that do not show the scene, which must not be counted as an empty room."""

from itertools import groupby

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray
from headcount.media.video.text_overlays import GrayImage, find_overlay_boxes

DARK_FRAME = "the frame is too dark"
BLANK_FRAME = "the frame is blank; the lens may be covered, or there is no signal"
UNIFORM_FRAME = "the frame is one color, as after packet loss or with no signal"
NO_SIGNAL_FRAME = "the frame shows color bars or static; there is no signal"

_WIDTH, _HEIGHT = 160, 90  # small enough to average out sensor noise
_SAMPLING_FACTOR = 4
_SCENE_ROWS = slice(12, -12)  # cameras draw their clock in the margins even without a signal
_MIN_BRIGHTNESS = 18  # of 255, at the 95th percentile
_MIN_EDGE_FRACTION = 0.003
_MAX_OVERLAY_EDGE_ROWS = 0.8  # a frame with edges in a larger fraction of its rows is a scene
_MAX_UNIFORM_FRACTION = 0.6
_MIN_FILL_CHROMA = 120  # the difference between the highest and lowest channel
_COLOR_TOLERANCE = 3
_KERNEL = np.ones((3, 3), np.uint8)
# The on/off RGB channels of the SMPTE and EBU bars: yellow, cyan, green, magenta, red and blue.
_COLOR_BAR_SEQUENCE = [[1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1]]
_COLOR_BAR_ROW = 10  # of the scene rows; above a central caption
_MIN_STATIC_DIFFERENCE = 12  # the median between pixels that are four rows apart
_MAX_STATIC_AGREEMENT = 0.62  # independent rows agree in 0.5


def detect_frame_fault(image: ImageArray) -> str | None:
    """Return why `image` does not show the scene, or None if it does."""
    sampled_size = (_SAMPLING_FACTOR * _WIDTH, _SAMPLING_FACTOR * _HEIGHT)
    sampled_image = cv2.resize(image, sampled_size, interpolation=cv2.INTER_NEAREST)
    thumbnail = cv2.resize(sampled_image, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    scene_thumbnail = np.asarray(thumbnail[_SCENE_ROWS], np.uint8)
    if _has_color_bars(scene_thumbnail[_COLOR_BAR_ROW]) or _is_static(image, scene_thumbnail):
        return NO_SIGNAL_FRAME
    gray = np.asarray(cv2.blur(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY), (2, 2)), np.uint8)
    brightness = _measure_brightness(gray)
    edge_mask = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, _KERNEL) > max(6, 0.06 * brightness)
    scene_edge_mask = edge_mask & ~_find_black_regions(gray)
    has_central_text = False
    if edge_mask[_SCENE_ROWS].any(axis=1).mean() <= _MAX_OVERLAY_EDGE_ROWS:
        sampled_gray = np.asarray(cv2.cvtColor(sampled_image, cv2.COLOR_RGB2GRAY), np.uint8)
        background = np.median(gray)
        for x, y, width, height in find_overlay_boxes(sampled_gray, edge_mask):
            scene_edge_mask[y : y + height, x : x + width] = False
            gray[y : y + height, x : x + width] = background
            has_central_text |= _is_central(x + width / 2, y + height / 2)
        brightness = _measure_brightness(gray)
    if brightness < _MIN_BRIGHTNESS:
        # A black "NO SIGNAL" screen is not a dark room, which the caller may count as empty.
        return BLANK_FRAME if has_central_text else DARK_FRAME
    if _is_decoder_fill(scene_thumbnail):
        return UNIFORM_FRAME
    return BLANK_FRAME if scene_edge_mask[_SCENE_ROWS].mean() < _MIN_EDGE_FRACTION else None


def _measure_brightness(gray: GrayImage) -> int:
    return int(np.percentile(gray[_SCENE_ROWS], 95, method="higher"))


def _is_central(x: float, y: float) -> bool:
    return abs(x / _WIDTH - 0.5) < 0.25 and abs(y / _HEIGHT - 0.5) < 0.25


def _is_decoder_fill(image: ImageArray) -> bool:
    """Decoders fill missing data with green or with gray 128, which is 130 in limited range."""
    median_color = np.median(image[::4, ::4], axis=(0, 1))
    is_mid_gray = abs(median_color - 129).max() <= _COLOR_TOLERANCE
    if not is_mid_gray and np.ptp(median_color) <= _MIN_FILL_CHROMA:
        return False
    mask = cv2.inRange(image, median_color - _COLOR_TOLERANCE, median_color + _COLOR_TOLERANCE)
    return bool(np.count_nonzero(mask) > _MAX_UNIFORM_FRACTION * mask.size)


def _has_color_bars(row: NDArray[np.uint8]) -> bool:
    is_on, is_off = row > 150, row < 50
    is_saturated = (is_on | is_off).all(axis=1) & is_on.any(axis=1) & is_off.any(axis=1)
    return [color for color, _ in groupby(is_on[is_saturated].tolist())] == _COLOR_BAR_SEQUENCE


def _is_static(image: ImageArray, thumbnail: ImageArray) -> bool:
    """Return whether `image` is an analog input's snow: strong gray noise without structure."""
    is_bright = thumbnail[..., 1] > thumbnail[..., 1].mean()
    if (is_bright[1:] == is_bright[:-1]).mean() > _MAX_STATIC_AGREEMENT or len(image) < _HEIGHT:
        return False
    samples = image[::4, ::8].astype(np.int16)
    difference = np.median(np.abs(np.diff(samples[..., 1], axis=0)))
    return bool(difference > max(_MIN_STATIC_DIFFERENCE, 2 * np.median(np.ptp(samples, axis=2))))


def _find_black_regions(gray: GrayImage) -> NDArray[np.bool_]:
    """Letterboxing, a fisheye's border and privacy masks have edges even with a covered lens."""
    black_mask = cv2.erode((gray <= _COLOR_TOLERANCE).astype(np.uint8), _KERNEL)
    return cv2.dilate(black_mask, _KERNEL, iterations=4) > 0
