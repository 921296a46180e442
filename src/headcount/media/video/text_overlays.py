"""Detection of the captions and icons that a camera or recorder draws over its image."""

import cv2
import numpy as np
from numpy.typing import NDArray

GrayImage = NDArray[np.uint8]  # (H, W)

_MAX_OVERLAY_HEIGHT = 0.6  # fraction of the image height
_MAX_CAPTION_HEIGHT = 0.15  # below this, antialiasing dominates and the two-tone test is skipped
_MIN_TEXT_ASPECT_RATIO = 1.3
_MIN_TEXT_CONTRAST = 15
_MIN_STROKE_COUNT = 4  # crossed by one row of pixels
_MAX_STROKE_WIDTH = 0.35  # fraction of the text height
_WORD_KERNEL = np.ones((1, 5), np.uint8)  # joins the edges of adjacent glyphs


def find_overlay_boxes(
    gray: GrayImage, edge_mask: NDArray[np.bool_]
) -> list[tuple[int, int, int, int]]:
    """Return the (x, y, width, height) of text and icons, in the coordinates of `edge_mask`.

    `gray` is the same image at an integer multiple of that resolution. An icon is reported only
    if there is also text, because a two-tone shape alone may be an object to count.
    """
    scale_factor = len(gray) // len(edge_mask)
    components = cv2.morphologyEx(edge_mask.astype(np.uint8), cv2.MORPH_CLOSE, _WORD_KERNEL)
    component_boxes = cv2.connectedComponentsWithStats(components)[2][1:, :4]
    text_boxes, icon_boxes = [], []
    for x, y, width, height in component_boxes.tolist():
        if height > _MAX_OVERLAY_HEIGHT * len(edge_mask):
            continue
        patch = gray[
            y * scale_factor : (y + height) * scale_factor,
            x * scale_factor : (x + width) * scale_factor,
        ]
        border = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
        is_caption = height <= _MAX_CAPTION_HEIGHT * len(edge_mask)
        # A caption may be drawn on a filled rectangle, which is then its background.
        background = np.median(patch if is_caption else border)
        contrast = np.abs(patch - background)
        max_contrast = np.percentile(contrast, 99)
        if max_contrast < _MIN_TEXT_CONTRAST:
            continue
        contrast /= max_contrast
        is_two_tone = _is_two_tone(contrast)
        is_wide = width >= _MIN_TEXT_ASPECT_RATIO * height
        if is_wide and (is_caption or is_two_tone) and _has_strokes(contrast > 0.5):
            text_boxes.append((x, y, width, height))
        elif is_two_tone and np.abs(border - background).mean() < 0.05 * max_contrast:
            icon_boxes.append((x, y, width, height))
    return text_boxes + icon_boxes if text_boxes else []


def _is_two_tone(contrast: NDArray[np.float64]) -> bool:
    """Return whether the pixels that differ from the background mostly have a single value."""
    return bool(np.count_nonzero(contrast > 0.7) > 0.5 * np.count_nonzero(contrast > 0.15))


def _has_strokes(foreground_mask: NDArray[np.bool_]) -> bool:
    stroke_counts = np.count_nonzero(foreground_mask[:, 1:] & ~foreground_mask[:, :-1], axis=1)
    if stroke_counts.max() < _MIN_STROKE_COUNT:
        return False
    mean_stroke_width = np.count_nonzero(foreground_mask) / stroke_counts.sum()
    return bool(mean_stroke_width <= _MAX_STROKE_WIDTH * len(foreground_mask))
