"""Training and validation splits, and per-image sampling weights."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from headcount.datasets import Sample

_MAX_VALIDATION_IMAGES = 100  # per dataset
_MIN_UNLISTED_WEIGHT = 0.1  # the total for datasets without a `sampling_weight`
_COUNT_OFFSET = 20  # added to an image's head count, so that empty images are sampled too


def split_samples(
    samples: list[Sample], official_validation: list[Sample], validation_fraction: float
) -> tuple[list[Sample], list[Sample]]:
    """Return the training and validation samples.

    Without an official validation split the last samples are held out, which is independent of
    the seed and keeps consecutive frames in the same split.
    """
    if official_validation:
        step = math.ceil(len(official_validation) / _MAX_VALIDATION_IMAGES)
        return samples, official_validation[::step]
    validation = _take_last_samples(samples, validation_fraction)
    if not any(len(sample.points) for sample in validation):  # empty images may sort last
        positives = [sample for sample in samples if len(sample.points)]
        validation = _take_last_samples(positives, validation_fraction) + validation
    validation_set = set(validation)
    return [sample for sample in samples if sample not in validation_set], validation


def _take_last_samples(samples: list[Sample], fraction: float) -> list[Sample]:
    count = min(max(1, round(len(samples) * fraction)), _MAX_VALIDATION_IMAGES, len(samples) - 1)
    return samples[len(samples) - count :]


def compute_sampling_weights(
    datasets: Sequence[Sequence[Sample]], requested_weights: Sequence[float | None], augment: bool
) -> NDArray[np.float64]:
    """Return one weight per sample. Datasets without a requested weight divide the remainder."""
    head_counts = [
        np.array([len(sample.points) + _COUNT_OFFSET for sample in samples]) for samples in datasets
    ]
    dataset_weights = np.array([weight or 0.0 for weight in requested_weights])
    unlisted_sizes = np.sqrt([counts.sum() for counts in head_counts]) * (dataset_weights == 0)
    if unlisted_sizes.any():
        remaining_weight = max(1 - dataset_weights.sum(), _MIN_UNLISTED_WEIGHT)
        dataset_weights += remaining_weight * unlisted_sizes / unlisted_sizes.sum()
    # Dense images carry more labels, but a larger exponent causes overcounting in sparse ones.
    image_weights = [counts ** (0.25 if augment else 0) for counts in head_counts]
    pairs = zip(image_weights, dataset_weights, strict=True)
    return np.concatenate([weights / weights.sum() * total for weights, total in pairs])
