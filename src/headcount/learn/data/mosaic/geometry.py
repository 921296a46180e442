"""The random affine transform from an image to a region of a crop."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import normal, random, uniform
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray
from headcount.core.jit import jit_compile
from headcount.learn.data.mosaic.label_table import CENTER_X, CENTER_Y, HEIGHT, WIDTH, FloatArray

MIN_CROWD_COUNT = 40  # an image with this many heads is sampled as a crowd

_MIN_HEAD_SIZE, _MAX_HEAD_SIZE, _MAX_CROWD_HEAD_SIZE = 7.0, 280.0, 64.0  # in pixels
_MIN_TINY_HEAD_SIZE, _MAX_TINY_HEAD_SIZE, _MIN_TINY_CROWD_COUNT = 2.0, 5.0, 300
_MAX_SCALE_FACTOR = 2.4  # or more if the base scale needs it; beyond, an image is only blur
_MIN_BILINEAR_SCALE = 0.42  # below it, bilinear sampling aliases


class GeometryConfig(NamedTuple):
    augment: bool
    flip: bool
    rotate_90: bool
    rotation_probability: float
    head_centered_probability: float
    tiny_head_probability: float


class Transform(NamedTuple):
    """Scales the original image about `center`, then rotates it. A negative `scale_x` flips."""

    center_x: float  # the point of the image that lands on the region's center
    center_y: float
    scale_x: float
    scale_y: float
    cosine: float
    sine: float


@jit_compile
def sample_transform(
    heads: FloatArray,
    median_size: float,
    base_scale: float,
    image_size: tuple[float, float],
    region_size: tuple[int, int],
    config: GeometryConfig,
) -> Transform:
    """Draws from Numba's thread-local generator. Sizes are (width, height)."""
    is_crowd = len(heads) >= MIN_CROWD_COUNT
    target_x, target_y, target_size = random() * image_size[0], random() * image_size[1], 0.0
    # A uniformly positioned region usually misses the heads of a sparse image.
    if len(heads) and config.augment and random() < (0.4 if is_crowd else 0.75):
        head = heads[np.random.randint(len(heads))]
        target_x, target_y = head[CENTER_X], head[CENTER_Y]
        target_size = math.sqrt(head[WIDTH] * head[HEIGHT])
    scale_x = scale_y = base_scale
    angle = math.pi / 2 * np.random.randint(4) if config.rotate_90 else 0.0
    if config.augment:
        cover_scale = min(region_size[0] / image_size[0], region_size[1] / image_size[1])
        scale = _sample_scale(len(heads), median_size, target_size, base_scale, cover_scale, config)
        aspect_ratio = math.exp(normal(0, 0.07))
        scale_x, scale_y = scale * aspect_ratio, scale / aspect_ratio
        if random() < config.rotation_probability * (0.5 if is_crowd else 1):
            angle = uniform(-math.pi, math.pi)
        elif random() < 1.5 * config.rotation_probability:
            angle += normal(0, 0.17)
    cosine, sine = math.cos(angle), math.sin(angle)
    window_width = region_size[0] * cosine**2 + region_size[1] * sine**2
    window_height = region_size[0] * sine**2 + region_size[1] * cosine**2
    center_x = _sample_center(target_x, window_width / scale_x, image_size[0])
    center_y = _sample_center(target_y, window_height / scale_y, image_size[1])
    if config.flip and random() < 0.5:
        scale_x = -scale_x
    return Transform(center_x, center_y, scale_x, scale_y, cosine, sine)


@jit_compile
def _sample_scale(
    head_count: int,
    median_size: float,
    target_size: float,
    base_scale: float,
    cover_scale: float,
    config: GeometryConfig,
) -> float:
    """`target_size` is 0 without a target head. At `cover_scale` the image spans the region."""
    if head_count >= _MIN_TINY_CROWD_COUNT and random() < config.tiny_head_probability:
        return min(1.0, uniform(_MIN_TINY_HEAD_SIZE, _MAX_TINY_HEAD_SIZE) / median_size)
    scale = base_scale * math.exp(normal(0, 0.3))
    if target_size and random() < config.head_centered_probability:
        max_size = _MAX_CROWD_HEAD_SIZE if head_count >= MIN_CROWD_COUNT else _MAX_HEAD_SIZE
        scale = _MIN_HEAD_SIZE * (max_size / _MIN_HEAD_SIZE) ** random() / target_size
    elif not head_count and random() < 0.5:
        scale = base_scale * math.exp(uniform(-0.9, 1.0))
    scale = max(scale, cover_scale * (0.9 if random() < 0.75 else 0.5))  # limits the padding
    if target_size:
        scale = min(scale, _MAX_HEAD_SIZE / target_size)
    return min(scale, max(_MAX_SCALE_FACTOR, 1.4 * base_scale))


@jit_compile
def _sample_center(target: float, window_length: float, image_length: float) -> float:
    """Return the center of a window that contains `target` and overlaps the image maximally."""
    center = target + uniform(-0.5, 0.5) * window_length
    first_limit, second_limit = window_length / 2, image_length - window_length / 2
    return min(max(center, min(first_limit, second_limit)), max(first_limit, second_limit))


@jit_compile
def transform_box(box: FloatArray, transform: Transform) -> tuple[float, float, float, float]:
    """Map center x, center y, width and height. The new center is relative to the region's.

    The size is that of a rotated ellipse, which grows less than a rotated rectangle's.
    """
    cosine, sine = transform.cosine, transform.sine
    x = (box[CENTER_X] - transform.center_x) * transform.scale_x
    y = (box[CENTER_Y] - transform.center_y) * transform.scale_y
    width, height = box[WIDTH] * transform.scale_x, box[HEIGHT] * transform.scale_y
    return (
        x * cosine - y * sine,
        x * sine + y * cosine,
        math.hypot(width * cosine, height * sine),
        math.hypot(width * sine, height * cosine),
    )


@jit_compile
def fill_affine_matrix(
    matrix: NDArray[np.float64], transform: Transform, region_size: tuple[int, int]
) -> None:
    """Write the (2, 3) matrix from the original image's coordinates to the region's."""
    cosine, sine = transform.cosine, transform.sine
    matrix[0, 0], matrix[0, 1] = cosine * transform.scale_x, -sine * transform.scale_y
    matrix[1, 0], matrix[1, 1] = sine * transform.scale_x, cosine * transform.scale_y
    for axis in range(2):
        center = matrix[axis, 0] * transform.center_x + matrix[axis, 1] * transform.center_y
        matrix[axis, 2] = region_size[axis] / 2 - center


def warp_image(
    image: ImageArray,
    original_size: tuple[int, int],
    matrix: list[list[float]],
    output: ImageArray,
    fill_value: int,
) -> None:
    """Resample `image`, a possibly downscaled copy of the original, into `output`."""
    (xx, xy, x_offset), (yx, yy, y_offset) = matrix
    while math.hypot(xy, yy) * original_size[1] < _MIN_BILINEAR_SCALE * len(image) and (
        min(image.shape[:2]) > 1
    ):
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    factor_x, factor_y = original_size[0] / image.shape[1], original_size[1] / image.shape[0]
    xx, yx, xy, yy = xx * factor_x, yx * factor_x, xy * factor_y, yy * factor_y
    # OpenCV's coordinates are pixel centers, where labels use pixel corners.
    opencv_matrix = [[xx, xy, x_offset + (xx + xy - 1) / 2], [yx, yy, y_offset + (yx + yy - 1) / 2]]
    output_size = (output.shape[1], output.shape[0])
    cv2.warpAffine(
        image, np.array(opencv_matrix), output_size, output, borderValue=(fill_value,) * 3
    )
