"""Recognizing a fisheye image by its image circle: a lit disc with black around it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray, get_image_size
from headcount.model_card import FisheyeConfig

_MIN_IMAGE_SIDE = 128
_THUMBNAIL_SIDE = 192  # of the short side
_CORNER_FRACTION = 0.06  # of the short side
_MIN_OUTLINE_POINT_COUNT = 12
_FIT_ITERATIONS = 3


class ImageCircle(NamedTuple):
    center_x: float
    center_y: float
    radius: float


def find_image_circle(image: ImageArray, config: FisheyeConfig) -> ImageCircle | None:
    """The circle may extend beyond the image, and text may be drawn around it."""
    width, height = get_image_size(image)
    short_side = min(width, height)
    black_level = measure_corner_level(image)
    if black_level > config.max_black_level or short_side < _MIN_IMAGE_SIDE:
        return None
    scale = min(1.0, _THUMBNAIL_SIDE / short_side)
    thumbnail = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    is_lit = thumbnail.max(axis=2) > black_level + config.min_contrast
    circle = _fit_circle(_find_outline(is_lit), config.outline_tolerance)
    if circle is None or not _is_image_circle(circle, is_lit, config):
        return None
    return ImageCircle(*(value / scale for value in circle))


def measure_corner_level(image: ImageArray) -> float:
    """Return the second highest median of the four corners; a logo may fill one."""
    side = max(1, round(_CORNER_FRACTION * min(get_image_size(image))))
    step = max(1, side // 8)
    spans = (slice(0, side, step), slice(-side, None, step))
    return float(sorted(np.median(image[y, x]) for y in spans for x in spans)[-2])


def _find_outline(is_lit: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the boundary points of the largest lit region, except those on the image border."""
    mask = cv2.morphologyEx(is_lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return np.empty((0, 2))
    points = max(contours, key=cv2.contourArea)[:, 0].astype(np.float64) + 0.5
    height, width = is_lit.shape
    return points[((points > 1) & (points < (width - 1, height - 1))).all(axis=1)]


def _fit_circle(points: NDArray[np.float64], tolerance: float) -> ImageCircle | None:
    """Fit by least squares, dropping the points inside: dark objects indent the outline."""
    if len(points) < _MIN_OUTLINE_POINT_COUNT:
        return None
    inliers = points
    for _ in range(_FIT_ITERATIONS):
        design = np.column_stack([2 * inliers, np.ones(len(inliers))])
        center = np.linalg.lstsq(design, (inliers**2).sum(axis=1))[0][:2]
        radius = float(np.median(np.linalg.norm(inliers - center, axis=1)))
        residuals = np.linalg.norm(points - center, axis=1) - radius
        inliers = points[residuals >= -tolerance * radius]
    is_on_circle = abs(residuals) <= tolerance * radius
    return ImageCircle(center[0], center[1], radius) if is_on_circle.mean() > 0.5 else None


def _is_image_circle(circle: ImageCircle, is_lit: NDArray[np.bool_], config: FisheyeConfig) -> bool:
    height, width = is_lit.shape
    offset = np.hypot(circle.center_x - width / 2, circle.center_y - height / 2)
    min_radius, max_radius = (limit * min(width, height) for limit in config.radius_range)
    if not min_radius <= circle.radius <= max_radius or offset > config.max_offset * circle.radius:
        return False
    y, x = np.ogrid[:height, :width]
    radii = np.hypot(x - circle.center_x, y - circle.center_y) / circle.radius
    outside = is_lit[radii > 1 + 2 * config.outline_tolerance]
    return bool(
        outside.size
        and outside.mean() <= config.max_lit_fraction_outside
        and is_lit[radii < 1].mean() >= config.min_lit_fraction_inside
    )
