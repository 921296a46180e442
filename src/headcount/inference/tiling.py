"""Tiled inference: seamless output maps for an image of any size."""

import cv2
import numpy as np

from headcount.core.array_types import BoolArray, FloatMap, ImageArray, Points, ceil_divide
from headcount.inference.batching import InferenceTask
from headcount.inference.preprocessing import pad_to_multiple
from headcount.inference.session import NetworkOutputs
from headcount.inference.windows import (
    compute_tiles,
    crop_windows_to_mask,
    downscale_window,
    expand_window,
)
from headcount.model_card import TilingConfig


def infer_tiled(
    image: ImageArray, tiling: TilingConfig, upscale_factor: int = 1, mask: BoolArray | None = None
) -> InferenceTask[dict[str, FloatMap]]:
    """Return the maps for `image` upscaled by `upscale_factor` (see `convert_to_maps`).

    `mask` has one entry per density cell of the upscaled image. Where it is false, inference may
    be skipped and the maps are then zero.
    """
    shape = (image.shape[0] * upscale_factor, image.shape[1] * upscale_factor)
    maps: dict[str, FloatMap] = {}
    tiles = compute_tiles(shape, tiling.tile_size, tiling.size_multiple)
    if mask is not None:
        tiles = crop_windows_to_mask(tiles, mask, tiling.density_stride, tiling.mask_margin_cells)
    for tile in tiles:
        input_window = expand_window(tile, shape, tiling.tile_margin, tiling.size_multiple)
        crop = _upscale_image(image[downscale_window(input_window, upscale_factor)], upscale_factor)
        crop = pad_to_multiple(crop, tiling.size_multiple, tiling.padding_value)
        tile_in_crop = tuple(
            slice(tile_slice.start - window_slice.start, tile_slice.stop - window_slice.start)
            for tile_slice, window_slice in zip(tile, input_window, strict=True)
        )
        outputs = yield {"image": crop}
        for name, output in convert_to_maps(outputs).items():
            stride = len(crop) // len(output)
            if name not in maps:
                map_shape = [ceil_divide(side, stride) for side in shape]
                maps[name] = np.zeros((*map_shape, *output.shape[2:]), np.float32)
            tile_output = output[downscale_window(tile_in_crop, stride)]
            maps[name][downscale_window(tile, stride)] = tile_output
    return maps


def convert_to_maps(outputs: NetworkOutputs) -> dict[str, FloatMap]:
    """Convert one image's outputs (C, h, w) to (h, w, C), or to (h, w) if C is 1.

    A box map also yields a "size" map, the geometric mean of the width and the height.
    """
    maps = {
        name: output[0] if len(output) == 1 else output.transpose(1, 2, 0)
        for name, output in outputs.items()
    }
    if "box" in maps:
        maps["size"] = np.sqrt(maps["box"][..., 2] * maps["box"][..., 3])
    return maps


def compute_cell_centers(shape: tuple[int, ...], stride: int) -> Points:
    """Return the center of every cell of a map, in pixels and raster order."""
    rows, columns = np.indices(shape)
    return (np.column_stack([columns.ravel(), rows.ravel()]) + 0.5) * stride


def _upscale_image(image: ImageArray, factor: int) -> ImageArray:
    if factor == 1:
        return image
    upscaled_image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    return np.asarray(upscaled_image, np.uint8)
