"""Heatmaps of the network's outputs for one image, merged across pyramid levels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import FloatMap, ImageSize
from headcount.core.results import People
from headcount.inference.predictor import Predictor
from headcount.inference.pyramid import PyramidLevel
from headcount.topology.dot_map import build_dot_map
from headcount.visualization.primitives import render_heatmap

_MAX_PIXELS = 6_000_000  # the heatmaps of a larger image are downscaled


class HeatmapRenderer:
    def __init__(self, predictor: Predictor, width: int, height: int) -> None:
        self._predictor = predictor
        self._scale_factor = min(1.0, math.sqrt(_MAX_PIXELS / (width * height)))
        self._size = ImageSize(
            max(1, round(width * self._scale_factor)), max(1, round(height * self._scale_factor))
        )
        self._likelihood = np.zeros((self._size.height, self._size.width), np.float32)
        self._density = np.zeros_like(self._likelihood)

    def add_level(self, level: PyramidLevel) -> None:
        tiling = self._predictor.card.tiling
        likelihood_stride = tiling.likelihood_stride / level.scale_factor
        density_stride = tiling.density_stride / level.scale_factor
        weights = self._resample_map(level.assignment_mask.astype(np.float32), density_stride)
        self._likelihood += weights * self._resample_map(level.likelihood, likelihood_stride)
        density = self._resample_map(level.density, density_stride)
        self._density += weights * density * level.scale_factor**2  # per area of the input image

    def render_images(self, people: People) -> dict[str, NDArray[np.uint8]]:
        """Return the `likelihood` and `mask` images, and `density` if the model predicts it."""
        images = {"likelihood": render_heatmap(self._likelihood, 1)}
        mask = self._predictor.segment_likelihood(self._likelihood)
        if mask is None:
            mask = build_dot_map(
                people.points * self._scale_factor, (self._size.height, self._size.width)
            )
            # Normalizing an empty scene to its maximum would amplify noise.
            max_density = float(self._density.max()) if len(people) else 1.0
            images["density"] = render_heatmap(np.sqrt(self._density), math.sqrt(max_density))
        return images | {"mask": mask.astype(np.uint8) * 255}

    def _resample_map(self, values: FloatMap, stride: float) -> FloatMap:
        """Resample a map with cells of `stride` input pixels, aligning the cell centers."""
        scale_factor = stride * self._scale_factor
        offset = (scale_factor - 1) / 2
        transform = np.array([[scale_factor, 0, offset], [0, scale_factor, offset]])
        resampled_map = cv2.warpAffine(
            values, transform, self._size, borderMode=cv2.BORDER_REPLICATE
        )
        return np.asarray(resampled_map, np.float32)
