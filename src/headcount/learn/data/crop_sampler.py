"""Random crops with geometric augmentation, for any network."""

import logging
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray, Points, get_image_size
from headcount.errors import DatasetError, PhotoError
from headcount.learn.data.crop import Crop, transform_boxes
from headcount.learn.data.photometric import apply_random_downscale, generate_negative_image
from headcount.learn.data.training_data import TrainingData
from headcount.learn.recipe import CropRecipe

logger = logging.getLogger(__name__)

# Maps the median object size (None without objects) and the image's (width, height) to the scale
# factor that inference applies to the image.
ScaleFunction = Callable[[float | None, tuple[int, int]], float]

_NEGATIVE_IMAGE_PROBABILITY = 0.012
_WIDE_SCALE_RANGE_PROBABILITY = 0.15
_MIN_CROWD_COUNT = 200  # only images with this many heads are reduced to _TINY_HEAD_SIZE_RANGE
_TINY_HEAD_SIZE_RANGE = (1.5, 4.0)  # in pixels
_MAX_DOWNSCALE_FACTOR = 3.0
_MIN_DOWNSCALED_HEAD_SIZE = 7  # in pixels
_LABEL_MARGIN = 100  # in pixels; the targets of heads this far outside a crop can overlap it
_MAX_READ_ATTEMPTS = 10


class CropSampler:
    """Samples images in proportion to their sampling weights."""

    def __init__(
        self, training_data: TrainingData, recipe: CropRecipe, get_base_scale: ScaleFunction
    ) -> None:
        self._data, self._recipe, self._get_base_scale = training_data, recipe, get_base_scale
        self._probabilities = training_data.sampling_weights / training_data.sampling_weights.sum()
        self._object_sizes: dict[int, NDArray[np.float64]] = {}

    def sample_crops(self, rng: np.random.Generator) -> list[Crop]:
        """Return `crops.batch_size` crops."""
        sample_count, batch_size = len(self._probabilities), self._recipe.batch_size
        indices = rng.choice(sample_count, batch_size, p=self._probabilities)
        crops = [self._sample_readable_crop(int(index), rng) for index in indices]
        return [crop.reorient_randomly(rng) for crop in crops] if self._recipe.rotate_90 else crops

    def compute_batch_shape(self, crops: Sequence[Crop], size_multiple: int) -> tuple[int, int]:
        max_shape = np.max([crop.image.shape[:2] for crop in crops], axis=0)
        if self._recipe.augment:
            max_shape = max_shape.clip(min=self._recipe.size)
        # Batch norm requires more than one value per channel at the coarsest stride.
        height, width = np.ceil(max_shape / size_multiple).clip(min=2) * size_multiple
        return int(height), int(width)

    def _sample_readable_crop(self, index: int, rng: np.random.Generator) -> Crop:
        """Replace a corrupt image that was not preloaded, which would otherwise end a long run."""
        for _ in range(_MAX_READ_ATTEMPTS):
            try:
                return self._sample_crop(index, rng)
            except PhotoError as error:
                logger.warning("Skipped %s", error)
                index = int(rng.choice(len(self._probabilities), p=self._probabilities))
        raise DatasetError(f"{_MAX_READ_ATTEMPTS} consecutive training images cannot be read")

    def _sample_crop(self, index: int, rng: np.random.Generator) -> Crop:
        recipe, sample, cache = self._recipe, self._data.samples[index], self._data.image_cache
        if recipe.size and self._should_augment(_NEGATIVE_IMAGE_PROBABILITY, rng):
            image = generate_negative_image(recipe.size, rng)
            return Crop(image, np.empty((0, 2)), np.empty(0), np.empty((0, 4)))
        image, original_size = cache.load(sample.require_image_path())
        image_size = np.array(get_image_size(image))
        cache_scale = image_size / original_size
        if index not in self._object_sizes:
            self._object_sizes[index] = self._data.get_object_sizes(sample)
        sizes = scale_reference_sizes = self._object_sizes[index]
        required_point = None
        if len(sizes) and self._should_augment(recipe.head_centered_probability, rng):
            point_index = rng.integers(len(sizes))
            required_point, scale_reference_sizes = sample.points[point_index], sizes[[point_index]]
        scale = self._sample_scale(scale_reference_sizes, original_size, rng) / cache_scale
        window_size = np.minimum(np.ceil(recipe.size / scale), image_size)
        if not recipe.size:
            window_size = image_size
        origin = rng.random(2) * (image_size - window_size + 1)
        # A uniformly positioned crop usually misses the heads of a sparse image.
        point_probability = 0.5 if len(sizes) < 30 else 0.15
        if required_point is None and len(sizes) and self._should_augment(point_probability, rng):
            required_point = rng.choice(sample.points)
        if required_point is not None:
            origin = required_point * cache_scale - rng.random(2) * window_size
        left, top = origin.clip(0, image_size - window_size).astype(int)
        crop_size = np.rint(window_size * scale).clip(1, recipe.size or None).astype(int)
        scale = crop_size / window_size
        interpolation = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
        if scale.max() < 0.75:
            interpolation = cv2.INTER_AREA
        is_flipped = recipe.flip and rng.random() < 0.5

        def transform_image(image: ImageArray) -> ImageArray:
            window = image[top : top + int(window_size[1]), left : left + int(window_size[0])]
            resized_window = cv2.resize(window, crop_size.tolist(), interpolation=interpolation)
            return np.asarray(
                cv2.flip(resized_window, 1) if is_flipped else resized_window, np.uint8
            )

        def transform_points(points: Points) -> Points:
            points = (points * cache_scale - (left, top)) * scale
            return points * (-1, 1) + (crop_size[0], 0) if is_flipped else points

        points = transform_points(sample.points)
        # A crop smaller than `crops.size` is padded, and no target may be drawn on the padding.
        margin = np.where(crop_size == recipe.size, _LABEL_MARGIN, 0)
        is_kept = ((points > -margin - 1) & (points < crop_size + margin)).all(axis=1)
        crop_image, sizes = transform_image(image), sizes[is_kept] * (scale * cache_scale).mean()
        previous_crop = None
        if sample.previous_image_path:
            previous_image, _ = cache.load(sample.previous_image_path)
            if previous_image.shape == image.shape:
                previous_crop = transform_image(previous_image)
        elif self._should_augment(recipe.downscale_probability, rng):
            crop_image = apply_random_downscale(crop_image, rng, _compute_max_downscale(sizes))
        boxes = sample.boxes
        return Crop(
            crop_image,
            points[is_kept],
            sizes,
            transform_boxes(sample.ignore_boxes, transform_points),
            None if boxes is None else transform_boxes(boxes[is_kept], transform_points),
            previous_crop,
            float((image_size * scale).min()),
        )

    def _sample_scale(
        self, sizes: NDArray[np.float64], image_size: tuple[int, int], rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """Return (x, y) scale factors, distributed around the factor that inference applies."""
        recipe, median_size = self._recipe, float(np.median(sizes)) if len(sizes) else None
        base_scale = self._get_base_scale(median_size, image_size)
        if not recipe.augment:
            return np.full(2, base_scale)
        is_crowd = len(sizes) >= _MIN_CROWD_COUNT
        if median_size and is_crowd and self._should_augment(recipe.tiny_head_probability, rng):
            return np.full(2, min(1.0, rng.uniform(*_TINY_HEAD_SIZE_RANGE) / median_size))
        scale = base_scale * np.exp(rng.normal(0, 0.33))
        if rng.random() < _WIDE_SCALE_RANGE_PROBABILITY:
            scale = base_scale * np.exp(rng.uniform(np.log(0.3), np.log(4)))
        min_scale = min(1.0, 0.8 * recipe.size / min(image_size))  # limits the crop's padding
        scale = max(min(scale, 200 / (median_size or 25)), min_scale)
        return np.asarray(scale * np.exp(rng.normal(0, 0.04, 2)))

    def _should_augment(self, probability: float, rng: np.random.Generator) -> bool:
        return self._recipe.augment and probability > 0 and rng.random() < probability


def _compute_max_downscale(head_sizes: NDArray[np.float64]) -> float:
    if not len(head_sizes):
        return _MAX_DOWNSCALE_FACTOR
    factor = np.median(head_sizes) / _MIN_DOWNSCALED_HEAD_SIZE
    return float(np.clip(factor, 1, _MAX_DOWNSCALE_FACTOR))
