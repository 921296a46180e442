"""Scoring an exported model on the validation set, through the predictor that users run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from headcount.datasets import Sample
from headcount.evaluation import Metrics, Prediction, SamplePredictor, evaluate_samples
from headcount.evaluation.model_predictions import predict_sample
from headcount.inference.loading import create_predictor
from headcount.learn.engine.calibration import calibrate_count_interval, calibrate_thresholds
from headcount.model_card import ModelCard

SamplesByDataset = Mapping[str, Sequence[Sample]]

_ACCURACY_LABELS = {"ap50": "AP50", "f1_large": "F1"}  # by metric, in order of preference


def validate_model(model_bytes: bytes, validation_samples: SamplesByDataset) -> ModelCard:
    """Return the model's card with calibrated settings and its validation scores."""
    predictor = create_predictor(model_bytes)
    candidates = {
        sample: predict_sample(predictor, sample).candidates
        for samples in validation_samples.values()
        for sample in samples
    }
    card = calibrate_thresholds(predictor, candidates)
    select = predictor.with_card(card).select
    predictions = {sample: select(candidates[sample]) for sample in candidates}
    # The interval is fitted to these same samples, so its coverage is not scored.
    scores = score_predictor(
        lambda sample: replace(
            Prediction.from_image_prediction(predictions[sample]), count_range=None
        ),
        validation_samples,
    )
    count_interval = calibrate_count_interval(card, predictions)
    return card.with_updates({"scores": scores, "count_interval": count_interval})


def score_predictor(
    predict: SamplePredictor, validation_samples: SamplesByDataset
) -> dict[str, Metrics]:
    return {
        name: evaluate_samples(samples, predict, core_metrics_only=True)
        for name, samples in validation_samples.items()
    }


def compute_selection_metric(scores: Mapping[str, Metrics]) -> float:
    """Return F1 (AP50 for boxes) minus the relative count error, weighted by point count."""
    weighted_accuracy = count_error = total_point_count = 0.0
    for metrics in scores.values():
        point_count = metrics["heads"] + max(0, metrics["predicted"])
        weighted_accuracy += point_count * metrics.get("ap50", metrics.get("f1_large", 0))
        count_error += 2 * metrics["mae"] * metrics["pictures"]
        total_point_count += point_count
    return (weighted_accuracy - count_error) / max(total_point_count, 1)


def format_scores(heading: str, scores: Mapping[str, Metrics]) -> str:
    lines = [heading]
    for name, metrics in scores.items():
        line = f"{name}: MAE {metrics['mae']:.1f}"
        if metrics["heads"]:
            line += f" ({metrics['mae'] * metrics['pictures'] / metrics['heads']:.1%} of the count)"
        if key := next((key for key in _ACCURACY_LABELS if key in metrics), None):
            line += f", {_ACCURACY_LABELS[key]} {metrics[key]:.3f}"
        lines.append(line)
    return "\n  ".join(lines)
