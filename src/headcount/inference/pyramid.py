"""Multiscale inference, which makes a count nearly independent of head size and resolution.

Levels are inferred coarsest first. A downscaled level is assigned the regions where it finds large
heads, and finer levels skip them. The original scale is assigned the rest, except groups of small
heads, which go to a level upscaled by 2. A model fitted to custom objects has one level.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from headcount.core.array_types import BoolArray, FloatMap, ImageArray, ceil_divide, get_image_size
from headcount.inference.batching import InferenceTask
from headcount.inference.tiling import infer_tiled
from headcount.model_card import ObjectScaleConfig, TilingConfig
from headcount.model_card.decoder_configs import PyramidConfig


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The maps at one scale. `assignment_mask` and `head_size` have the density's shape."""

    scale_factor: float
    likelihood: FloatMap
    density: FloatMap
    assignment_mask: BoolArray  # the cells that this level counts
    head_size: FloatMap  # in pixels at this scale
    box: FloatMap | None = None  # (h, w, 4): offset to the center, width and height, likewise


LevelCallback = Callable[[PyramidLevel], None]


def infer_pyramid(
    image: ImageArray, tiling: TilingConfig, config: PyramidConfig, on_level: LevelCallback
) -> InferenceTask[None]:
    """Pass each level to `on_level`, coarsest first. Their assignment masks partition the image."""
    base_scale, image = _downscale_while_blurred(image, config)
    pending_images = [(2.0, image), (1.0, image), *_generate_downscaled_images(image, config)]
    unassigned_mask = np.ones((1, 1), np.bool_)
    while pending_images:
        scale, level_image = pending_images.pop()
        upscale_factor = max(1, int(scale))
        for axis, side in enumerate(level_image.shape[:2]):  # upsample the mask by 2
            cell_count = ceil_divide(side * upscale_factor, tiling.density_stride)
            unassigned_mask = unassigned_mask.take(np.arange(cell_count) // 2, axis, mode="clip")
        if not unassigned_mask.any():
            return
        if scale < 1 and round(math.log2(scale)) % config.octave_step:
            continue
        maps = yield from infer_tiled(level_image, tiling, upscale_factor, unassigned_mask)
        mask = (
            unassigned_mask & _compute_assignment_mask(scale, maps, config)
            if pending_images
            else unassigned_mask
        )
        unassigned_mask = unassigned_mask & ~mask
        if mask.any():
            on_level(_create_level(base_scale * scale, maps, mask))


def infer_at_object_scale(
    image: ImageArray, tiling: TilingConfig, config: ObjectScaleConfig, pyramid: PyramidConfig
) -> InferenceTask[PyramidLevel]:
    """Infer at `config.scale_factor`, and again if the predicted object width is far off."""
    width, height = get_image_size(image)
    min_scale = 1 / min(height, width)
    max_scale = max(1.0, (config.max_upscaled_pixels / (height * width)) ** 0.5)
    target_scale, scale = config.scale_factor, 0.0
    for _ in range(config.max_passes):
        target_scale = float(np.clip(target_scale, min_scale, max_scale))
        if 1 / config.convergence_ratio < scale / target_scale < config.convergence_ratio:
            break
        scale = target_scale
        method = cv2.INTER_AREA if scale < config.area_interpolation_below else cv2.INTER_LINEAR
        resized_image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
        maps = yield from infer_tiled(np.asarray(resized_image, np.uint8), tiling)
        local_count = compute_local_count(maps["density"], pyramid.local_count_sigma)
        weights = maps["density"] * (local_count > pyramid.min_head_count)
        if weights.sum() >= config.min_object_count:
            mean_width = np.exp(np.average(np.log(maps["size"]), weights=weights))
            target_scale = config.compute_scale_factor(mean_width / scale)
    return _create_level(scale, maps, np.ones_like(maps["density"], bool))


def create_single_level(scale_factor: float, maps: dict[str, FloatMap]) -> PyramidLevel:
    """Wrap the maps of a single-scale model, which may lack a density and head sizes."""
    density = maps.get("density", np.zeros((1, 1), np.float32)).clip(min=0)
    maps = {"size": np.full_like(density, np.nan)} | maps | {"density": density}
    return _create_level(scale_factor, maps, np.ones_like(density, bool))


def compute_local_count(density: FloatMap, sigma: float) -> FloatMap:
    """Sum `density` around each cell, weighted by a Gaussian whose peak is 1."""
    return smooth_map(density, sigma) * np.float32(2 * np.pi * sigma**2)


def smooth_map(values: FloatMap, sigma: float) -> FloatMap:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), np.float32)


def _create_level(scale_factor: float, maps: dict[str, FloatMap], mask: BoolArray) -> PyramidLevel:
    return PyramidLevel(
        scale_factor, maps["likelihood"], maps["density"], mask, maps["size"], maps.get("box")
    )


def _compute_assignment_mask(
    scale_factor: float, maps: dict[str, FloatMap], config: PyramidConfig
) -> BoolArray:
    density, sigma = maps["density"], config.local_count_sigma
    local_count = compute_local_count(density, sigma)
    mean_size = compute_local_count(density * maps["size"], sigma) / local_count.clip(min=1e-12)
    if scale_factor < 1:
        return (local_count > config.min_head_count) & (mean_size > config.large_head_size)
    return (local_count < config.min_group_count) | (mean_size > config.small_head_size)


def _generate_downscaled_images(
    image: ImageArray, config: PyramidConfig
) -> Iterator[tuple[float, ImageArray]]:
    scale_factor = 1.0
    while (
        max(get_image_size(image)) >= 2 * config.min_long_side
        and min(get_image_size(image)) >= 2 * config.min_short_side
    ):
        scale_factor, image = scale_factor / 2, _halve_image(image)
        yield scale_factor, image


def _halve_image(image: ImageArray) -> ImageArray:
    half_size_image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(half_size_image, np.uint8)


def _downscale_while_blurred(image: ImageArray, config: PyramidConfig) -> tuple[float, ImageArray]:
    """Halve `image` while no block loses detail. Magnified blur causes false positives."""
    scale_factor, block_size = 1.0, config.blur_block_size
    size = get_image_size(image)
    while max(size) > config.blur_min_long_side and min(size) >= 4 * block_size:
        grid_size = (size.width // block_size, size.height // block_size)
        half_size_image = _halve_image(image)
        detail_limit = config.blur_detail_ratio * _measure_detail(half_size_image, grid_size) + 1
        if (_measure_detail(image, grid_size) > detail_limit).any():
            break
        scale_factor, image, size = (
            scale_factor / 2,
            half_size_image,
            get_image_size(half_size_image),
        )
    return scale_factor, image


def _measure_detail(image: ImageArray, grid_size: tuple[int, int]) -> ImageArray:
    """Return each block's mean absolute error, in gray levels, after halving and upscaling."""
    gray = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
    residual = cv2.absdiff(gray, cv2.resize(_halve_image(gray), get_image_size(gray)))
    return np.asarray(cv2.resize(residual, grid_size, interpolation=cv2.INTER_AREA), np.uint8)
