"""Evaluation of any predictor on labeled images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray, Points
from headcount.core.box_ops import compute_containment_mask
from headcount.core.detections import Detections
from headcount.datasets import Sample
from headcount.errors import DatasetError
from headcount.evaluation.box_metrics import compute_average_precision, match_boxes
from headcount.evaluation.count_metrics import Metrics, compute_count_metrics, compute_mae_and_rmse
from headcount.evaluation.greedy_matching import (
    GAUSSIAN_SIGMAS,
    RESPONSE_THRESHOLDS,
    count_distance_matches,
    count_gaussian_matches,
)
from headcount.evaluation.point_metrics import compute_game, match_points
from headcount.inference.prediction import ImagePrediction

DEFAULT_SIGMAS = {"small": 4.0, "large": 8.0}  # matching radii in pixels, if a sample has none
GAME_LEVELS = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Prediction:
    """The result for one image, from a model or a predictions file.

    Attributes:
        points: The counted heads, or the cell centers of a density map.
        candidates: For average precision: all boxes by descending score, counted or not.
        masses: For a density map: the number of heads in each cell.
    """

    points: Points
    count_range: tuple[int, int] | None = None
    candidates: Detections | None = None
    masses: NDArray[np.float64] | None = None

    @classmethod
    def from_image_prediction(cls, prediction: ImagePrediction) -> Self:
        if (cells := prediction.density_cells) is not None:
            return cls(cells.points, masses=cells.scores)
        has_boxes = prediction.detections.boxes is not None
        candidates = prediction.candidate_detections if has_boxes else None
        return cls(prediction.detections.points, prediction.count_range, candidates)

    @property
    def count(self) -> float:
        return len(self.points) if self.masses is None else float(self.masses.sum())


SamplePredictor = Callable[[Sample], Prediction]


class _ImageResult(NamedTuple):
    """A sample with its prediction, from which the points in ignore regions have been removed."""

    sample: Sample
    prediction: Prediction
    ignored_count: int


def evaluate_samples(
    samples: Iterable[Sample], predict: SamplePredictor, core_metrics_only: bool = False
) -> Metrics:
    """Compute every applicable metric. `core_metrics_only` omits GAME and the greedy matchings."""
    results = [_predict_sample(sample, predict) for sample in samples]
    if not results:
        raise DatasetError("there are no images to evaluate")
    metrics = _compute_count_metrics(results)
    can_match = metrics["heads"] and results[0].prediction.masses is None
    if can_match:
        metrics |= _compute_box_metrics(results) | _compute_matching_metrics(results)
    if not core_metrics_only:
        metrics |= _compute_game_metrics(results)
    if can_match and not core_metrics_only:
        metrics |= _compute_distance_metrics(results) | _compute_gaussian_metrics(results)
    return metrics


def compute_ignore_mask(points: Points, sample: Sample) -> BoolArray:
    """Return which points are inside an ignore region and outside every labeled head box."""
    is_ignored = compute_containment_mask(points, sample.ignore_boxes)
    if sample.boxes is not None:
        is_ignored[is_ignored] = ~compute_containment_mask(points[is_ignored], sample.boxes)
    return is_ignored


def _predict_sample(sample: Sample, predict: SamplePredictor) -> _ImageResult:
    if not sample.is_labeled:
        raise DatasetError("the labels of this split are withheld; use --submission instead")
    prediction = predict(sample)
    is_ignored = compute_ignore_mask(prediction.points, sample)
    masses = None if prediction.masses is None else prediction.masses[~is_ignored]
    filtered_prediction = replace(prediction, points=prediction.points[~is_ignored], masses=masses)
    return _ImageResult(sample, filtered_prediction, int(is_ignored.sum()))


def _get_counts(results: Sequence[_ImageResult]) -> NDArray[np.float64]:
    """Return the true and the predicted counts, (2, N)."""
    return np.array([(len(result.sample.points), result.prediction.count) for result in results]).T


def _compute_count_metrics(results: Sequence[_ImageResult]) -> Metrics:
    true_counts, predicted_counts = _get_counts(results)
    metrics = compute_count_metrics(true_counts, predicted_counts)
    # The interval covers the whole image, so detections in ignore regions count as true.
    is_in_range = [
        interval[0] <= len(result.sample.points) + result.ignored_count <= interval[1]
        for result in results
        if (interval := result.prediction.count_range)
    ]
    if is_in_range:
        metrics["in_range"] = float(np.mean(is_in_range))
        metrics["with_range"] = len(is_in_range) / len(results)
    errors = abs(predicted_counts - true_counts)
    for category in sorted({name for result in results for name in result.sample.categories}):
        is_in_category = [category in result.sample.categories for result in results]
        metrics |= compute_mae_and_rmse(errors[is_in_category], f"_{category}")
    return metrics


def _compute_game_metrics(results: Sequence[_ImageResult]) -> Metrics:
    if any(result.sample.image_path is None for result in results):
        return {}
    metrics = {}
    for level in GAME_LEVELS:
        errors = [
            compute_game(
                sample.points, prediction.points, sample.image_size, level, prediction.masses
            )
            for sample, prediction, _ in results
        ]
        metrics[f"game{level}"] = float(np.mean(errors))
    return metrics


def _compute_box_metrics(results: Sequence[_ImageResult]) -> Metrics:
    scores, matches = [], []
    for sample, prediction, _ in results:
        if sample.boxes is None or (candidates := prediction.candidates) is None:
            return {}
        is_matched = match_boxes(sample.boxes, candidates.get_boxes())
        is_evaluated = is_matched | ~compute_ignore_mask(candidates.points, sample)
        scores.append(candidates.scores[is_evaluated])
        matches.append(is_matched[is_evaluated])
    true_count = sum(len(result.sample.points) for result in results)
    ap50 = compute_average_precision(np.concatenate(scores), np.concatenate(matches), true_count)
    return {"ap50": ap50}


def _compute_matching_metrics(results: Sequence[_ImageResult]) -> Metrics:
    """Apply NWPU-Crowd's localization protocol at the small and the large radius."""
    metrics: Metrics = {}
    for column, (radius_name, default_radius) in enumerate(DEFAULT_SIGMAS.items()):
        masks = []
        for sample, prediction, _ in results:
            radius = default_radius if sample.sigmas is None else sample.sigmas[:, column]
            masks.append(match_points(sample.points, prediction.points, radius))
        is_matched = np.concatenate(masks)
        metrics[f"matches_{radius_name}"] = int(is_matched.sum())
        metrics |= _compute_precision_recall(results, is_matched.sum(), radius_name)
        metrics |= _compute_recall_by_area(results, is_matched, radius_name)
    return metrics


def _compute_recall_by_area(
    results: Sequence[_ImageResult], is_matched: BoolArray, radius_name: str
) -> Metrics:
    level_arrays = [
        result.sample.area_levels for result in results if result.sample.area_levels is not None
    ]
    if len(level_arrays) < len(results):
        return {}
    levels = np.concatenate(level_arrays)
    recalls = {
        f"recall_{radius_name}_area{level}": float(is_matched[levels == level].mean())
        for level in np.unique(levels)
    }
    mean_recall = {f"recall_{radius_name}_areas": float(np.mean(list(recalls.values())))}
    return recalls | mean_recall if len(recalls) > 1 else {}


def _compute_distance_metrics(results: Sequence[_ImageResult]) -> Metrics:
    match_count = sum(
        count_distance_matches(sample.points, prediction.points).mean()
        for sample, prediction, _ in results
    )
    return _compute_precision_recall(results, match_count, "1_100")


def _compute_precision_recall(
    results: Sequence[_ImageResult], match_count: float, suffix: str
) -> Metrics:
    true_count, predicted_count = _get_counts(results).sum(axis=1)
    return {
        f"precision_{suffix}": float(match_count / max(predicted_count, 1)),
        f"recall_{suffix}": float(match_count / true_count),
        f"f1_{suffix}": float(2 * match_count / (true_count + predicted_count)),
    }


def _compute_gaussian_metrics(results: Sequence[_ImageResult]) -> Metrics:
    """Average per-image precision and recall. Both are 1 if an empty image has no predictions."""
    metrics = {}
    true_counts, predicted_counts = _get_counts(results)[..., None]
    is_empty = true_counts + predicted_counts == 0
    for sigma in GAUSSIAN_SIGMAS:
        match_counts = np.array(
            [
                count_gaussian_matches(result.sample.points, result.prediction.points, sigma)
                for result in results
            ]
        )
        for name, totals in (("ap", predicted_counts), ("ar", true_counts)):
            per_threshold = np.where(is_empty, 1, match_counts / totals.clip(min=1)).mean(axis=0)
            metrics[f"gauss{sigma}_m{name}"] = float(per_threshold.mean())
            for percent in (50, 75):
                (value,) = per_threshold[percent / 100 == RESPONSE_THRESHOLDS]
                metrics[f"gauss{sigma}_{name}{percent}"] = float(value)
    return metrics
