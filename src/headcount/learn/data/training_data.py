"""Loads and validates the datasets of a training run."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headcount.datasets import Sample, read_dataset
from headcount.datasets.sample import ALL_SPLIT, Dataset
from headcount.errors import DatasetError, PhotoError, UsageError
from headcount.learn.data.image_cache import ImageCache, compute_shared_white_level
from headcount.learn.data.size_estimation import estimate_head_sizes
from headcount.learn.data.splits import compute_sampling_weights, split_samples
from headcount.learn.recipe import DatasetRecipe, Recipe
from headcount.media.image.reader import read_image, read_image_size
from headcount.model_card import ResizeConfig, TrainingSet

logger = logging.getLogger(__name__)

_MAX_REPORTED_ERRORS = 20
_MAX_OUTSIDE_FRACTION = 0.2  # published datasets have a few labels beyond the image border


@dataclass(frozen=True)
class TrainingData:
    samples: list[Sample]
    sampling_weights: NDArray[np.float64]
    validation_samples: dict[str, list[Sample]]  # keyed by the name of their scores on the card
    training_sets: tuple[TrainingSet, ...]
    image_cache: ImageCache
    object_widths: Mapping[Sample, float] = field(default_factory=dict)  # from scale fitting

    def get_object_sizes(self, sample: Sample) -> NDArray[np.float64]:
        """Return the width in pixels of each labeled object, (K,)."""
        if sample in self.object_widths:
            return np.full(len(sample.points), self.object_widths[sample])
        return estimate_head_sizes(sample)

    def compute_fingerprint(self) -> bytes:
        """Return a digest of the image names, file sizes and labels."""
        digest = hashlib.sha256()
        for sample in chain(self.samples, *self.validation_samples.values()):
            digest.update(f"{sample.name!r} {sample.require_image_path().stat().st_size}".encode())
            for labels in (sample.points, sample.boxes, sample.ignore_boxes):
                digest.update(b"" if labels is None else labels.tobytes())
        return digest.digest()

    def preload_images(self) -> None:
        """Decode training images until the cache is full, and check the validation images."""
        error_messages = []
        for path in map(Sample.require_image_path, self.samples):
            try:
                self.image_cache.load(path)
                if path not in self.image_cache:
                    break
            except PhotoError as error:
                error_messages.append(str(error))
        for path in map(Sample.require_image_path, chain(*self.validation_samples.values())):
            try:
                if path not in self.image_cache:
                    read_image(path)
            except PhotoError as error:
                error_messages.append(str(error))
        _raise_read_errors(error_messages)


def load_training_data(
    paths: Sequence[Path],
    recipe: Recipe,
    classes: Collection[str] = (),
    resize_config: ResizeConfig | None = None,
) -> TrainingData:
    """Read the labels and image headers of the datasets at `paths`, without their test splits."""
    for name in sorted(recipe.datasets.keys() - {path.absolute().name for path in paths}):
        logger.warning("The recipe's [datasets.%s] matches none of the dataset paths", name)
    training_splits, requested_weights, training_sets, validation_samples = [], [], {}, {}
    has_folds = False
    for path in paths:
        settings = recipe.datasets.get(path.absolute().name, DatasetRecipe())
        dataset = read_dataset(path, settings.classes or classes, settings.sequence)
        has_folds |= "fold1" in dataset.splits
        name = settings.name or dataset.name
        while name in training_sets:
            name = f"{name}, another"
        training, validation = _select_samples(dataset, settings, recipe)
        if not training:
            raise DatasetError(f"{path} has no training images")
        _check_image_headers(name, training, validation)
        split_name = "validation" if validation else "training"
        validation_samples[f"{name}, {split_name}"] = validation or training
        training_splits.append(training)
        requested_weights.append(settings.sampling_weight)
        training_sets[name] = TrainingSet(
            name=name,
            image_count=len(training),
            credit=settings.attribution or dataset.attribution,
            terms=settings.license or dataset.license,
        )
    samples = list(chain(*training_splits))
    all_samples = {*samples, *chain(*validation_samples.values())}
    _check_conflicting_labels(all_samples)
    if recipe.schedule.fold and not has_folds:
        raise UsageError(f"schedule.fold is {recipe.schedule.fold}, but no dataset has folds")
    if not any(len(sample.points) for sample in samples):
        raise DatasetError(
            "no training image has a label; a directory without label files is read as negatives"
        )
    white_level = compute_shared_white_level(map(Sample.require_image_path, all_samples))
    return TrainingData(
        samples,
        compute_sampling_weights(training_splits, requested_weights, recipe.crops.augment),
        validation_samples,
        tuple(training_sets.values()),
        ImageCache(recipe.crops.cache_gb, resize_config, white_level),
    )


def _select_samples(
    dataset: Dataset, settings: DatasetRecipe, recipe: Recipe
) -> tuple[list[Sample], list[Sample]]:
    """Return the training and validation samples, without the test fold and skipped images."""
    _, samples = dataset.get_split(ALL_SPLIT if ALL_SPLIT in dataset.splits else settings.split)
    if recipe.schedule.fold and "fold1" in dataset.splits:
        test_fold = set(dataset.get_split(f"fold{recipe.schedule.fold}")[1])
        samples = [sample for sample in samples if sample not in test_fold]
    official_validation = dataset.splits.get("val", []) if settings.split == "train" else []
    skipped_names = set(settings.skip)
    return split_samples(
        [sample for sample in samples if sample.name not in skipped_names],
        [sample for sample in official_validation if sample.name not in skipped_names],
        recipe.schedule.validation_fraction,
    )


def _check_image_headers(name: str, training: list[Sample], validation: list[Sample]) -> None:
    """Raise for unreadable headers or misplaced labels, and log the label counts of `name`."""
    point_count = outside_count = duplicate_count = 0
    error_messages = []
    for sample in (*training, *validation):
        try:
            image_size = read_image_size(sample.require_image_path())
        except PhotoError as error:
            error_messages.append(str(error))
            continue
        points = sample.points
        point_count += len(points)
        outside_count += ((points < 0) | (points > image_size)).any(axis=1).sum()
        duplicate_count += len(points) - len(set(map(tuple, points.tolist())))
    _raise_read_errors(error_messages)
    if outside_count > _MAX_OUTSIDE_FRACTION * point_count:
        raise DatasetError(
            f"{name}: {outside_count:,} of {point_count:,} labels are outside their image; "
            "the coordinates may be for resized or rotated copies"
        )
    summary = f"{len(training)} training and {len(validation)} validation images"
    summary += f", {point_count:,} labels"
    if outside_count or duplicate_count:
        summary += f" ({outside_count} outside their image, {duplicate_count} duplicates)"
    logger.info("%s: %s", name, summary)


def _check_conflicting_labels(samples: Collection[Sample]) -> None:
    negative_paths = {
        sample.require_image_path().resolve() for sample in samples if not len(sample.points)
    }
    positive_paths = {
        sample.require_image_path().resolve() for sample in samples if len(sample.points)
    }
    if conflicts := negative_paths & positive_paths:
        raise DatasetError(f"{min(conflicts)} is given both with labels and as a negative image")


def _raise_read_errors(error_messages: list[str]) -> None:
    if error_messages:
        details = "; ".join(error_messages[:_MAX_REPORTED_ERRORS])
        raise DatasetError(f"{len(error_messages)} images cannot be read: {details}")
