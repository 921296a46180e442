"""What registration keeps of an image: its keypoints and a measure of its quality."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray, ImageSize, Points, get_image_size
from headcount.mosaic.homography import convert_pixels_to_view

_MAX_PIXELS = 600_000  # keypoints are detected in a copy of at most this area
_MAX_KEYPOINTS = 2500
_CONTRAST_THRESHOLD = 0.02
_PROBE_SIGMA = 2.0  # pixels; the blur that `_estimate_edge_width` adds
_PROBE_LINE_COUNT = 200
_EDGE_QUANTILE = 0.98
_MIN_EDGE_WIDTH, _MAX_EDGE_WIDTH = 0.8, 20.0  # narrower edges are sharpening or aliasing
_USABLE_LEVELS = (10, 250)


@dataclass(frozen=True, eq=False)
class ViewFeatures:
    """The keypoints of one image, in descending order of response.

    Attributes:
        size: The image's size.
        points: (K, 2) in view coordinates.
        descriptors: (K, 128) SIFT descriptors.
        detail: The relative information in one pixel, which blur and clipped exposure reduce.
        detection_pixel_size: One pixel of the copy that was searched, in view coordinates.
    """

    size: ImageSize
    points: Points
    descriptors: NDArray[np.uint8]
    detail: float
    detection_pixel_size: float


def extract_features(image: ImageArray) -> ViewFeatures:
    gray, size = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), get_image_size(image)
    scale_factor = min(1.0, math.sqrt(_MAX_PIXELS / gray.size))
    small_size = ImageSize(*(max(1, round(side * scale_factor)) for side in size))
    downscaled_image = cv2.resize(gray, small_size, interpolation=cv2.INTER_AREA)
    # Local equalization makes the keypoints independent of exposure, and spreads them out.
    equalized_image = cv2.createCLAHE(clipLimit=3).apply(downscaled_image)
    detector = cv2.SIFT.create(_MAX_KEYPOINTS, 3, _CONTRAST_THRESHOLD, 10, 1.6, cv2.CV_8U, True)
    keypoints, descriptors = detector.detectAndCompute(equalized_image, None)
    order = np.argsort([-keypoint.response for keypoint in keypoints], kind="stable")
    # OpenCV's pixel centers are at integers, and ours at half-integers.
    points = np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2)) + 0.5
    edge_width = max(_estimate_edge_width(gray), _estimate_edge_width(gray.T))
    usable_fraction = np.mean(
        (downscaled_image > _USABLE_LEVELS[0]) & (downscaled_image < _USABLE_LEVELS[1])
    )
    return ViewFeatures(
        size,
        convert_pixels_to_view(points * np.divide(size, small_size), size)[order],
        np.asarray(descriptors if keypoints else np.empty((0, 128)), np.uint8)[order],
        detail=math.sqrt(max(float(usable_fraction), 0.01)) / edge_width,
        detection_pixel_size=1 / max(small_size),
    )


def _estimate_edge_width(gray: NDArray[np.generic]) -> float:
    """Return the Gaussian sigma, in pixels, of the strongest edges along the rows.

    Blurring a step edge of sigma s by a further p divides its slope by sqrt(1 + p² / s²),
    whatever its contrast. Rows and columns are measured apart because motion blur has a direction.
    """
    rows = gray[:: max(1, len(gray) // _PROBE_LINE_COUNT)].astype(np.float32)
    if rows.shape[1] < 2:
        return _MAX_EDGE_WIDTH
    slopes = np.diff(rows, axis=1)
    blurred_slopes = cv2.GaussianBlur(slopes, (int(6 * _PROBE_SIGMA) + 1, 1), _PROBE_SIGMA)
    magnitudes = abs(blurred_slopes)
    is_edge = magnitudes > np.quantile(magnitudes, _EDGE_QUANTILE)
    if not is_edge.any():
        return _MAX_EDGE_WIDTH
    ratio = math.sqrt(np.square(slopes[is_edge]).sum() / np.square(magnitudes[is_edge]).sum())
    edge_width = _PROBE_SIGMA / math.sqrt(max(ratio**2 - 1, 1e-6))
    return min(max(edge_width, _MIN_EDGE_WIDTH), _MAX_EDGE_WIDTH)
