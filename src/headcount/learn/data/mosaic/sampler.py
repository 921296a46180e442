"""Samples the images and the layout of a batch, renders it, and degrades some of its crops."""

import logging

import cv2
import numpy as np
import torch
from torch import Tensor

from headcount.core.array_types import ImageArray, round_up
from headcount.errors import DatasetError, PhotoError
from headcount.learn.data.image_cache import CachedImage
from headcount.learn.data.mosaic.crop_targets import CropTargets, build_crop_targets
from headcount.learn.data.mosaic.geometry import GeometryConfig, warp_image
from headcount.learn.data.mosaic.label_table import HEAD_COLUMN_COUNT, build_label_table
from headcount.learn.data.mosaic.target_maps import DENSITY_STRIDE, LIKELIHOOD_STRIDE, Region
from headcount.learn.data.photometric import (
    apply_jpeg_compression,
    apply_random_downscale,
    generate_negative_image,
)
from headcount.learn.data.training_data import TrainingData
from headcount.learn.recipe import CropRecipe
from headcount.model_card import ModelCard

logger = logging.getLogger(__name__)

_NEGATIVE_IMAGE_PROBABILITY = 0.005
_MOSAIC_PROBABILITY = {"small image": 0.9, "large image": 0.15}
_MIN_PIXELS_PER_HEAD = 48  # bounds the heads of a crop; the excess is ignored
_BASE_HEAD_SIZE_RANGE = (10, 120)  # in pixels; an image's median head is scaled into it
_MAX_BASE_SCALE = 1.8
_MIN_DEGRADED_HEAD_SIZE, _MAX_DOWNSCALE_FACTOR = 6, 3.0
_JPEG_PROBABILITY, _MOTION_BLUR_PROBABILITY = 0.1, 0.04
_FILL_VALUES = (0, 114, 255)  # letterboxes and the padding of inference
_MAX_READ_ATTEMPTS = 10


class MosaicSampler:
    """Thread-safe. Most of its time is spent outside the GIL."""

    def __init__(
        self, data: TrainingData, recipe: CropRecipe, card: ModelCard, pin_memory: bool = False
    ) -> None:
        self._cache, self._recipe, self._pin_memory = data.image_cache, recipe, pin_memory
        self._object_scale = card.object_scale
        self._crop_size = round_up(recipe.size, card.tiling.size_multiple)
        self._image_paths = [sample.require_image_path() for sample in data.samples]
        self._cumulative_weights = np.cumsum(data.sampling_weights)
        self._table = build_label_table(data, self._get_base_scale)
        motion_probability = recipe.augment * (1 - recipe.static_pair_probability)
        self._motion_count = round(recipe.batch_size * motion_probability * (card.motion != "none"))
        self._geometry = GeometryConfig(
            recipe.augment,
            recipe.flip,
            recipe.rotate_90,
            float(recipe.rotation_probability),
            float(recipe.head_centered_probability),
            float(recipe.tiny_head_probability),
        )

    def sample_batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """Return "images" (N, S, S, 3) and the fields of `CropTargets`, as CPU tensors."""
        layout, entries = [], []
        for crop_index in range(self._recipe.batch_size):
            image_index, entry = self._sample_image(rng)
            for region_index, region in enumerate(self._sample_regions(image_index, entry, rng)):
                if region_index:
                    image_index, entry = self._sample_image(rng)
                layout.append((crop_index, image_index, *region))
                entries.append(entry)
        tensors = self._allocate_tensors()
        matrices, head_sizes = build_crop_targets(
            CropTargets(*(tensors[name].numpy() for name in CropTargets._fields)),
            np.array(layout),
            np.array([entry.original_size for entry in entries], np.float64),
            self._table,
            self._geometry,
            int(rng.integers(2**32)),
        )
        images, fill_values = tensors["images"].numpy(), rng.choice(_FILL_VALUES, len(layout))
        for (crop_index, _, left, top, right, bottom), entry, matrix, fill_value in zip(
            layout, entries, matrices.tolist(), fill_values.tolist(), strict=True
        ):
            warp_image(*entry, matrix, images[crop_index, top:bottom, left:right], fill_value)
        if self._recipe.augment:
            for image, head_size in zip(images, head_sizes.tolist(), strict=True):
                self._degrade_image(image, head_size, rng)
        return tensors

    def _get_base_scale(self, head_size: float | None) -> float:
        if scale := self._object_scale:
            return scale.compute_scale_factor(head_size) if head_size else scale.scale_factor
        if head_size is None:
            return 1.0
        min_size, max_size = _BASE_HEAD_SIZE_RANGE
        return min(min(max(head_size, min_size), max_size) / head_size, _MAX_BASE_SCALE)

    def _sample_image(self, rng: np.random.Generator) -> tuple[int, CachedImage]:
        """Return an index into the label table, and its image. A corrupt image is replaced."""
        if self._recipe.augment and rng.random() < _NEGATIVE_IMAGE_PROBABILITY:
            size = self._crop_size
            image = generate_negative_image(size, rng)
            return len(self._image_paths), CachedImage(image, (size, size))
        for _ in range(_MAX_READ_ATTEMPTS):
            weights = self._cumulative_weights
            index = int(weights.searchsorted(rng.random() * weights[-1]))
            try:
                return index, self._cache.load(self._image_paths[index])
            except PhotoError as error:
                logger.warning("Skipped %s", error)
        raise DatasetError(f"{_MAX_READ_ATTEMPTS} consecutive training images cannot be read")

    def _sample_regions(
        self, image_index: int, entry: CachedImage, rng: np.random.Generator
    ) -> list[Region]:
        """A mosaic fills the crop where its first image would leave much of it padded."""
        size = self._crop_size
        is_small = min(entry.original_size) * self._table.base_scales[image_index] < 0.9 * size
        probability = _MOSAIC_PROBABILITY["small image" if is_small else "large image"]
        if not self._recipe.augment or rng.random() >= probability:
            return [(0, 0, size, size)]
        x, y = (round_up(int(rng.uniform(0.3, 0.7) * size), DENSITY_STRIDE) for _ in "xy")
        return [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]

    def _allocate_tensors(self) -> dict[str, Tensor]:
        count, size = self._recipe.batch_size, self._crop_size
        likelihood_size, density_size = size // LIKELIHOOD_STRIDE, size // DENSITY_STRIDE
        max_head_count = min(size**2 // _MIN_PIXELS_PER_HEAD, np.iinfo(np.int16).max)
        specifications = {
            "images": ((count, size, size, 3), torch.uint8),
            "heads": ((count, max_head_count, HEAD_COLUMN_COUNT), torch.float32),
            "head_indices": ((count, likelihood_size, likelihood_size), torch.int16),
            "density": ((count, density_size, density_size), torch.float32),
            "loss_weights": ((count, density_size, density_size), torch.float32),
            "flow": ((self._motion_count, density_size, density_size, 2), torch.float32),
        }
        return {
            name: torch.empty(shape, dtype=dtype, pin_memory=self._pin_memory)
            for name, (shape, dtype) in specifications.items()
        }

    def _degrade_image(self, image: ImageArray, head_size: float, rng: np.random.Generator) -> None:
        """Simulate a low-quality camera in place, while heads of `head_size` stay visible."""
        max_factor = min(max(head_size / _MIN_DEGRADED_HEAD_SIZE, 1), _MAX_DOWNSCALE_FACTOR)
        if rng.random() < self._recipe.downscale_probability:
            image[:] = apply_random_downscale(image, rng, max_factor)
        elif rng.random() < _JPEG_PROBABILITY:
            image[:] = apply_jpeg_compression(image, int(rng.integers(25, 85)))
        elif rng.random() < _MOTION_BLUR_PROBABILITY:
            length = 1 + 2 * int(rng.uniform(0.5, 1.5) * max_factor)
            image[:] = cv2.blur(image, (length, 1) if rng.random() < 0.7 else (1, length))
