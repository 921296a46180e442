"""Batch builders: sample crops, augment them and build every target on the CPU."""

from dataclasses import replace

import numpy as np
import torch

from headcount.inference.motion import compute_motion_image
from headcount.learn.data.batch import Batch, stack_images
from headcount.learn.data.box_targets import build_detection_targets
from headcount.learn.data.crop import Crop
from headcount.learn.data.crop_sampler import CropSampler
from headcount.learn.data.density_targets import build_bayesian_targets, build_gaussian_targets
from headcount.learn.data.photometric import apply_photometric_augmentation
from headcount.learn.data.point_targets import build_localization_targets
from headcount.learn.data.synthetic_motion import sample_frame_pair
from headcount.learn.data.training_data import TrainingData
from headcount.learn.recipe import Recipe
from headcount.model_card import UNLIMITED, ModelCard, ResizeConfig


def get_training_resize_config(recipe: Recipe) -> ResizeConfig:
    """Return a point model's training image size: `crops.long_side`, or else its inference size."""
    long_side = recipe.crops.long_side
    short_side = None if long_side else recipe.network.short_side
    return ResizeConfig(
        short_side_range=short_side or (1, UNLIMITED), max_long_side=long_side or UNLIMITED
    )


class PointBatchBuilder:
    """Batches for the localization networks and the density counters."""

    def __init__(self, training_data: TrainingData, recipe: Recipe, card: ModelCard) -> None:
        self._recipe, self._card = recipe, card
        self._resize_config = training_data.image_cache.resize_config
        self.crop_sampler = CropSampler(training_data, recipe.crops, self._get_base_scale)

    def sample_batch(self, rng: np.random.Generator) -> Batch:
        recipe, tiling = self._recipe, self._card.tiling
        crops = [self._augment_crop(crop, rng) for crop in self.crop_sampler.sample_crops(rng)]
        shape = self.crop_sampler.compute_batch_shape(crops, tiling.size_multiple)
        if recipe.network.architecture == "bayesian":
            targets = build_bayesian_targets(crops, shape)
        elif recipe.network.architecture == "can":
            targets = build_gaussian_targets(crops, shape, recipe.loss.sigma)
        else:
            targets = build_localization_targets(crops, shape, tiling, recipe.crops.target, rng)
        images = stack_images([crop.image for crop in crops], shape)
        return Batch((torch.from_numpy(images),), targets)

    def _augment_crop(self, crop: Crop, rng: np.random.Generator) -> Crop:
        if not self._recipe.crops.augment:
            return crop
        probability = self._recipe.crops.grayscale_probability
        return replace(crop, image=apply_photometric_augmentation(crop.image, rng, probability))

    def _get_base_scale(self, median_size: float | None, image_size: tuple[int, int]) -> float:
        if object_scale := self._card.object_scale:
            if median_size:
                return object_scale.compute_scale_factor(median_size)
            return object_scale.scale_factor
        scale = self._resize_config.compute_scale_factor(*image_size) if self._resize_config else 1
        if not (median_size and self._card.decoder.is_multiscale and self._recipe.crops.augment):
            return scale
        # The persistence decoder's image pyramid enlarges small heads.
        return scale * float(np.clip((22 / (scale * median_size)) ** 0.45, 0.85, 1.7))


class DetectionBatchBuilder:
    """Batches of frames and motion images for the detectors."""

    def __init__(self, training_data: TrainingData, recipe: Recipe, card: ModelCard) -> None:
        self._recipe, self._card = recipe, card
        self.crop_sampler = CropSampler(
            training_data,
            recipe.crops,
            lambda _, image_size: card.resize.compute_scale_factor(*image_size),
        )

    def sample_batch(self, rng: np.random.Generator) -> Batch:
        crops = self.crop_sampler.sample_crops(rng)
        shape = self.crop_sampler.compute_batch_shape(crops, self._card.tiling.size_multiple)
        frame_pairs = [sample_frame_pair(crop, self._recipe.crops, rng) for crop in crops]
        frames, previous_frames = (
            stack_images(images, shape) for images in zip(*frame_pairs, strict=True)
        )
        motion_images = [
            compute_motion_image(
                self._card.motion, frame, previous_frame, self._card.flow_levels_per_pixel
            )
            for frame, previous_frame in zip(frames, previous_frames, strict=True)
        ]
        return Batch(
            (torch.from_numpy(frames), torch.from_numpy(np.stack(motion_images))),
            build_detection_targets(crops, shape, self._recipe.network, rng),
        )


def create_batch_builder(
    training_data: TrainingData, recipe: Recipe, card: ModelCard
) -> PointBatchBuilder | DetectionBatchBuilder:
    """Return the builder for `card`, after filling the image cache for forked workers to share."""
    training_data.preload_images()
    if card.has_boxes:
        return DetectionBatchBuilder(training_data, recipe, card)
    return PointBatchBuilder(training_data, recipe, card)
