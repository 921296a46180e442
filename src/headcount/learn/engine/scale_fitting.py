"""Fitting the input scale to custom objects.

The photo model searches an image pyramid for heads of every size, which a few images cannot teach
for a new class. Other objects are therefore processed at one scale factor, which resizes them to a
width at which the network detects heads well.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ceil_divide
from headcount.datasets import Sample
from headcount.evaluation import evaluate_samples
from headcount.evaluation.evaluator import DEFAULT_SIGMAS
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.predictor import Predictor
from headcount.learn.data.size_estimation import estimate_head_sizes, estimate_object_width
from headcount.learn.data.training_data import TrainingData
from headcount.learn.recipe import CropRecipe, Recipe
from headcount.model_card import MAX_SCALE_FACTOR, ModelCard, ObjectScaleConfig
from headcount.topology.dot_map import compute_neighbor_distances

logger = logging.getLogger(__name__)

_PROBE_IMAGE_COUNT = 8
_MIN_DETECTED_F1 = 0.6
_MIN_POINT_COUNT = 8  # for an image's own width estimate to be used
# In pixels after scaling.
_TARGET_WIDTH, _MAX_WIDTH, _MIN_SPACING, _MIN_SHORT_SIDE = 18, 48, 8, 128
_MAX_CROP_SCALE = 2  # relative to the fitted scale factor; finer resolution is not cached
# No grayscale: color may be what distinguishes the objects.
_CROP_DEFAULTS = {"size": 160, "batch_size": 8, "rotate_90": True, "grayscale_probability": 0.0}


def needs_scale_fitting(
    recipe: Recipe, card: ModelCard, initial_predictor: Predictor | None, data: TrainingData
) -> bool:
    if card.object_scale:
        return True
    if not (card.decoder.is_multiscale and recipe.crops.fit_scale):
        return False
    return initial_predictor is None or not is_target_class_detected(initial_predictor, data)


def is_target_class_detected(predictor: Predictor, data: TrainingData) -> bool:
    """Return whether `predictor` already detects the labeled objects."""
    samples = [sample for sample in data.samples if len(sample.points)]
    probe_samples = [
        _set_match_radii(sample, estimate_head_sizes(sample))
        for sample in samples[:: ceil_divide(len(samples), _PROBE_IMAGE_COUNT)]
    ]
    predict = create_model_predictor(predictor)
    metrics = evaluate_samples(probe_samples, predict, core_metrics_only=True)
    return metrics["f1_large"] >= _MIN_DETECTED_F1


def fit_object_scale(
    data: TrainingData, crops: CropRecipe
) -> tuple[TrainingData, CropRecipe, ObjectScaleConfig]:
    """Measure the objects' width. Keys that `crops` sets explicitly keep their values."""
    samples = [sample for sample in data.samples if len(sample.points)]
    estimates = {sample: _measure_object_width(sample, data) for sample in samples}
    reliable_estimates = {
        sample: width
        for sample, width in estimates.items()
        if sample.boxes is not None or len(sample.points) >= _MIN_POINT_COUNT
    }
    median_width = float(np.median([*(reliable_estimates or estimates).values()]))
    scale = _select_scale(median_width, samples, data)
    widths = dict.fromkeys(samples, median_width) | reliable_estimates
    for sample in data.samples:
        scale_factor = scale.compute_scale_factor(widths.get(sample, median_width))
        data.image_cache.downscale(sample.require_image_path(), _MAX_CROP_SCALE * scale_factor)
    validation_samples = {
        name: [
            _set_match_radii(
                validation_sample, np.full(len(validation_sample.points), median_width)
            )
            for validation_sample in dataset_samples
        ]
        for name, dataset_samples in data.validation_samples.items()
    }
    point_widths = {sample: width for sample, width in widths.items() if sample.boxes is None}
    logger.info(
        "The objects are about %.0f px wide; counting at %.2fx", median_width, scale.scale_factor
    )
    return (
        replace(data, object_widths=point_widths, validation_samples=validation_samples),
        crops.with_updates(_CROP_DEFAULTS | crops.model_dump(exclude_unset=True)),
        scale,
    )


def _measure_object_width(sample: Sample, data: TrainingData) -> float:
    if sample.boxes is not None:
        return float(np.median(estimate_head_sizes(sample)))
    image, (original_width, _) = data.image_cache.load(sample.require_image_path())
    cache_scale = image.shape[1] / original_width
    return estimate_object_width(image, sample.points * cache_scale) / cache_scale


def _select_scale(
    object_width: float, samples: Sequence[Sample], data: TrainingData
) -> ObjectScaleConfig:
    """Scale to `_TARGET_WIDTH`, or more if neighbors would merge or the image become too small."""
    distances = np.concatenate(
        [compute_neighbor_distances(np.unique(sample.points, axis=0)) for sample in samples]
    )
    close_distance = np.quantile(distances, 0.1, method="lower")
    image_sizes = [data.image_cache.load(sample.require_image_path())[1] for sample in samples]
    lower_bounds = (
        _TARGET_WIDTH / object_width,
        min(_MIN_SPACING / close_distance, _MAX_WIDTH / object_width),
        min(1, _MIN_SHORT_SIDE / np.median([min(size) for size in image_sizes])),
    )
    scale_factor = float(min(max(lower_bounds), MAX_SCALE_FACTOR))
    return ObjectScaleConfig(scale_factor=scale_factor, object_width=scale_factor * object_width)


def _set_match_radii(sample: Sample, widths: NDArray[np.float64]) -> Sample:
    """Return `sample` with match radii that accept any point on the object."""
    radii = np.maximum(widths[:, None] * (0.25, 0.5), [*DEFAULT_SIGMAS.values()])
    return replace(sample, sigmas=radii)
