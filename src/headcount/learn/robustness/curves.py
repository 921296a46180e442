"""Accuracy and the non-i.i.d. index (NI, Eq. 13) per epsilon, and where two curves cross."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.datasets import Sample
from headcount.evaluation import Metrics, Prediction, evaluate_samples
from headcount.learn.robustness.fgsm import AttackResult, FGSMAttack

# NI grows with the size of the CAM, so every CAM is resized to the paper's: 800x600 at stride 16.
_CAM_WIDTH, _CAM_HEIGHT = 50, 38

FloatArray = NDArray[np.float64]


@dataclass(frozen=True)
class RobustnessCurve:
    epsilons: list[float]  # ascending, starting at 0
    metrics: list[Metrics]
    cam_shifts: FloatArray  # per epsilon, the vector whose norm is NI
    example_results: list[AttackResult]  # of the first sample

    @property
    def ni_values(self) -> FloatArray:
        return np.linalg.norm(self.cam_shifts, axis=1)

    @property
    def metric_name(self) -> str:
        """Point annotations have no AP50."""
        return "ap50" if "ap50" in self.metrics[0] else "f1_large"

    @property
    def accuracies(self) -> FloatArray:
        return np.array([metrics[self.metric_name] for metrics in self.metrics])


def measure_curve(
    attack: FGSMAttack, samples: Iterable[Sample], epsilons: Iterable[float]
) -> RobustnessCurve:
    epsilons, example_results = sorted({0.0, *epsilons}), list[AttackResult]()
    predictions: list[dict[Sample, Prediction]] = [{} for _ in epsilons]
    sums, squared_sums = np.zeros((2, len(epsilons), _CAM_WIDTH * _CAM_HEIGHT))
    for sample in samples:
        results = attack.attack_sample(sample, epsilons)
        example_results = example_results or results
        for index, result in enumerate(results):
            predictions[index][sample] = Prediction.from_image_prediction(result.prediction)
            cam = cv2.resize(result.cam.astype(np.float64), (_CAM_WIDTH, _CAM_HEIGHT)).ravel()
            sums[index] += cam
            squared_sums[index] += cam**2
    metrics = [
        evaluate_samples(by_sample, by_sample.__getitem__, core_metrics_only=True)
        for by_sample in predictions
    ]
    sample_count = len(predictions[0])
    cam_shifts = compute_standardized_shifts(sums / sample_count, squared_sums / sample_count)
    return RobustnessCurve(epsilons, metrics, cam_shifts, example_results)


def compute_standardized_shifts(means: FloatArray, mean_squares: FloatArray) -> FloatArray:
    """Return each row's mean minus that of row 0, divided by their pooled standard deviation."""
    variance = (mean_squares + mean_squares[0]) / 2 - ((means + means[0]) / 2) ** 2
    return (means - means[0]) / np.sqrt(variance.clip(min=1e-12))


def find_curve_crossings(
    first: RobustnessCurve, second: RobustnessCurve
) -> dict[str, float | None]:
    """Return the smallest epsilon at which each pair of curves crosses, or None."""
    epsilons, accuracy_differences = first.epsilons, first.accuracies - second.accuracies
    return {
        f"{first.metric_name}_crossing": find_zero_crossing(epsilons, accuracy_differences),
        "ni_crossing": find_zero_crossing(epsilons, first.ni_values - second.ni_values),
        "ni_crossing_eq17": predict_ni_crossing(epsilons, first.cam_shifts, second.cam_shifts),
    }


def find_zero_crossing(epsilons: Sequence[float], values: FloatArray) -> float | None:
    """Return the linearly interpolated epsilon of the first sign change in `values`."""
    x, y = np.array(epsilons)[values != 0], values[values != 0]
    for i in np.flatnonzero(y[:-1] * y[1:] < 0):
        return float(np.interp(0, [-abs(y[i]), abs(y[i + 1])], x[i : i + 2]))
    return None


def predict_ni_crossing(
    epsilons: Sequence[float], first_shifts: FloatArray, second_shifts: FloatArray
) -> float | None:
    """Solve Eq. 17, |j + εk| = |l + εm|, for the smallest ε in (0, 1].

    Each shift is modeled as εj + ε²k and fitted to the two smallest nonzero epsilons. A ReLU
    network's second derivative is 0 almost everywhere, so exact Taylor expansions never cross.
    """
    if len(epsilons) < 3:
        return None
    powers = np.array(epsilons[1:3])[:, None] ** (1, 2)
    j, k = np.linalg.solve(powers, first_shifts[1:3])
    l, m = np.linalg.solve(powers, second_shifts[1:3])  # noqa: E741
    roots = np.roots([k @ k - m @ m, 2 * (j @ k - l @ m), j @ j - l @ l])
    return min(
        (float(root.real) for root in roots if not root.imag and 0 < root.real <= 1), default=None
    )
