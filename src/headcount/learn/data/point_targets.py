"""Targets of the localization networks: dot map, density map and size map."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from headcount.core.array_types import FloatMap, Points
from headcount.core.box_ops import compute_box_sizes
from headcount.core.jit import jit_compile
from headcount.learn.data.batch import Targets
from headcount.learn.data.crop import Crop
from headcount.model_card import TilingConfig
from headcount.topology.dot_map import build_dot_map, compute_neighbor_distances


def build_localization_targets(
    crops: Sequence[Crop],
    batch_shape: tuple[int, int],
    tiling: TilingConfig,
    blob_shape: str,
    rng: np.random.Generator,
) -> Targets:
    """Build the targets of `compute_localization_losses`. `blob_shape` is `crops.target`.

    dot_map, valid_mask: (N, 1, H/stride, W/stride); the mask is 0 in ignored regions.
    density, log_size:   (N, 1, H/cell, W/cell).
    tile_seed:           the seed of the persistence loss's tile offset.
    """
    height, width = batch_shape
    stride, cell_size = tiling.likelihood_stride, tiling.density_stride
    dot_map_shape = (height // stride, width // stride)
    density_shape = (height // cell_size, width // cell_size)
    dot_maps, valid_masks = np.ones((2, len(crops), 1, *dot_map_shape), np.float32)
    densities, log_sizes = np.empty((2, len(crops), 1, *density_shape), np.float32)
    for index, crop in enumerate(crops):
        if blob_shape == "discs":
            dot_maps[index] = build_disc_map(crop.points, crop.object_sizes, dot_map_shape, stride)
        elif blob_shape == "box-squares" and crop.boxes is not None:
            box_sides = compute_box_sizes(crop.boxes).max(axis=1)
            dot_maps[index] = build_dot_map(crop.points, dot_map_shape, box_sides)
        else:
            dot_maps[index] = build_dot_map(crop.points, dot_map_shape)
        densities[index], log_sizes[index] = build_density_and_size_maps(
            crop.points, crop.object_sizes, density_shape, cell_size
        )
        for x1, y1, x2, y2 in np.rint(crop.ignore_boxes / stride).clip(min=0).astype(int):
            valid_masks[index, 0, y1:y2, x1:x2] = dot_maps[index, 0, y1:y2, x1:x2] > 0
    return {
        "dot_map": torch.from_numpy(dot_maps),
        "valid_mask": torch.from_numpy(valid_masks),
        "density": torch.from_numpy(densities),
        "log_size": torch.from_numpy(log_sizes),
        "tile_seed": torch.tensor(rng.integers(2**63)),
    }


def build_disc_map(
    points: Points, sizes: NDArray[np.float64], shape: tuple[int, int], stride: int
) -> FloatMap:
    """Draw soft-edged discs whose radius grows with the head size and stops before a neighbor's.

    `points` and `sizes` (K,) are in pixels; `shape` is in cells of `stride` pixels.
    """
    radii = np.minimum((0.3 * sizes).clip(4, 32), compute_neighbor_distances(points) / 2 - 1)
    disc_map = np.zeros(shape, np.float32)
    _draw_discs(disc_map, points / stride - 0.5, (radii / stride).clip(min=0.8))
    return disc_map


def build_density_and_size_maps(
    points: Points, sizes: NDArray[np.float64], shape: tuple[int, int], cell_size: int
) -> tuple[FloatMap, FloatMap]:
    """Return the density, in which each head sums to 1, and each cell's mean log head size."""
    density, weighted_sum = np.zeros((2, *shape), np.float32)
    sigmas = (0.22 * sizes / cell_size).clip(0.5, 5)
    _add_gaussians(density, weighted_sum, points / cell_size - 0.5, sigmas, np.log(sizes))
    return density, weighted_sum / density.clip(min=1e-12)


@jit_compile
def _draw_discs(disc_map: FloatMap, centers: Points, radii: NDArray[np.float64]) -> None:
    height, width = disc_map.shape
    for index in range(len(centers)):
        cx, cy, radius = centers[index, 0], centers[index, 1], radii[index]
        ramp_width = max(1.0, radius / 2)  # a ramp keeps a large disc unimodal
        half_size = radius + ramp_width
        for y in range(max(0, int(cy - half_size)), min(height, int(cy + half_size) + 2)):
            for x in range(max(0, int(cx - half_size)), min(width, int(cx + half_size) + 2)):
                value = (radius - np.sqrt((x - cx) ** 2 + (y - cy) ** 2)) / ramp_width + 0.5
                disc_map[y, x] = max(disc_map[y, x], min(value, 1.0))


@jit_compile
def _add_gaussians(
    density: FloatMap,
    weighted_sum: FloatMap,
    centers: Points,
    sigmas: NDArray[np.float64],
    values: NDArray[np.float64],
) -> None:
    height, width = density.shape
    for index in range(len(centers)):
        cx, cy, sigma = centers[index, 0], centers[index, 1], sigmas[index]
        radius = int(3 * sigma) + 1
        left, top = round(cx) - radius, round(cy) - radius
        kernel_x = np.exp(-0.5 * ((np.arange(2 * radius + 1) + left - cx) / sigma) ** 2)
        kernel_y = np.exp(-0.5 * ((np.arange(2 * radius + 1) + top - cy) / sigma) ** 2)
        kernel_y /= kernel_y.sum() * kernel_x.sum()
        for y in range(max(0, top), min(height, top + len(kernel_y))):
            for x in range(max(0, left), min(width, left + len(kernel_x))):
                mass = kernel_y[y - top] * kernel_x[x - left]
                density[y, x] += mass
                weighted_sum[y, x] += mass * values[index]
