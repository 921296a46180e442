"""Fitting a card's thresholds and count interval to the validation set."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from headcount.datasets import Sample
from headcount.evaluation import Prediction
from headcount.evaluation.evaluator import compute_ignore_mask
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.predictor import Predictor
from headcount.model_card import (
    UNLIMITED,
    BoxDecoderConfig,
    CountIntervalConfig,
    ModelCard,
    PersistenceDecoderConfig,
)

_COUNT_ERROR_OFFSET = 3  # added to the true count, to bound the relative error of sparse images
_PREFERRED_THRESHOLD_FRACTION = 0.45  # of the sum of the grid's ends
_INTERVAL_COVERAGE = 0.9
# Fewer images cannot estimate that quantile, especially after they selected the thresholds.
_MIN_INTERVAL_SAMPLE_COUNT = 10
_MIN_SMALL_SAMPLE_QUANTILE = 0.2
# In crowds, large count errors coincide with many low-confidence detections.
_CROWD_INTERVAL = CountIntervalConfig(
    count_exponent=0.2, low_confidence_weight=0.5, low_confidence_threshold=0.5
)


def _generate_box_configs(config: BoxDecoderConfig) -> Iterator[BoxDecoderConfig]:
    for offset in range(0, 21, 4):
        for percent in _sort_from_center(range(10, 91, 2)):
            yield config.with_updates(
                {"dense_threshold": percent / 100, "sparse_threshold": (percent + offset) / 100}
            )


def _generate_persistence_configs(
    config: PersistenceDecoderConfig,
) -> Iterator[PersistenceDecoderConfig]:
    """For people, also vary the sparse threshold; for objects, whether the density is used."""
    sparse_thresholds = [None] if config.object_scale else [None, 0.5, 0.6, 0.7]
    min_local_counts = [config.min_local_count, *([UNLIMITED] if config.object_scale else [])]
    for sparse_threshold in sparse_thresholds:
        for min_local_count in min_local_counts:
            for percent in _sort_from_center(range(10, 71, 4)):
                if sparse_threshold is None or percent / 100 < sparse_threshold:
                    yield config.with_updates(
                        {
                            "dense_threshold": percent / 100,
                            "sparse_threshold": sparse_threshold,
                            "min_local_count": min_local_count,
                        }
                    )


def _sort_from_center(percents: range) -> list[int]:
    """The first of equally good thresholds wins, and a central one has the most margin."""
    center = _PREFERRED_THRESHOLD_FRACTION * (percents[0] + percents[-1])
    return sorted(percents, key=lambda percent: abs(percent - center))


# The search grid of each decoder method. Other decoders keep their settings.
CONFIG_GENERATORS: dict[str, Callable[[Any], Iterator[Any]]] = {
    "boxes": _generate_box_configs,
    "multitask-frame": _generate_box_configs,
    "multitask-image": _generate_persistence_configs,
    "persistence": _generate_persistence_configs,
}


def calibrate_thresholds(
    predictor: Predictor, candidates: Mapping[Sample, Candidates]
) -> ModelCard:
    """Return the card whose thresholds minimize the relative count error."""
    card = predictor.card
    if (generate_configs := CONFIG_GENERATORS.get(card.decoder.method)) is None:
        return card
    true_counts = np.array([len(sample.points) for sample in candidates])

    def compute_count_error(trial_card: ModelCard) -> float:
        select = predictor.with_card(trial_card).select
        counts = [
            (~compute_ignore_mask(select(sample_candidates).detections.points, sample)).sum()
            for sample, sample_candidates in candidates.items()
        ]
        return float((abs(counts - true_counts) / (true_counts + _COUNT_ERROR_OFFSET)).sum())

    trial_cards = (
        card.with_updates({"decoder": config}) for config in generate_configs(card.decoder)
    )
    return min(trial_cards, key=compute_count_error)


def calibrate_count_interval(
    card: ModelCard, predictions: Mapping[Sample, ImagePrediction]
) -> CountIntervalConfig:
    # Empty scenes are easy, and would make the interval too narrow for images of people.
    samples = [
        validation_sample
        for validation_sample in predictions
        if len(validation_sample.points) and not len(validation_sample.ignore_boxes)
    ]
    has_enough_samples = len(samples) >= _MIN_INTERVAL_SAMPLE_COUNT
    is_crowd_model = card.decoder.is_multiscale and not card.object_scale
    config = _CROWD_INTERVAL if is_crowd_model and has_enough_samples else CountIntervalConfig()
    scaled_errors = []
    for sample in samples:
        count = Prediction.from_image_prediction(predictions[sample]).count
        is_low_confidence = predictions[sample].detections.scores < config.low_confidence_threshold
        error_scale = config.compute_error_scale(max(0, count), int(is_low_confidence.sum()))
        scaled_errors.append(abs(count - len(sample.points)) / error_scale)
    quantile = float(np.quantile(scaled_errors or [1], _INTERVAL_COVERAGE, method="higher"))
    if not has_enough_samples:
        quantile = max(quantile, _MIN_SMALL_SAMPLE_QUANTILE)
    return config.with_updates({"error_quantile": quantile})
