import numpy as np
import pytest

from headcount.datasets import Sample
from headcount.evaluation import Prediction, evaluate_samples


def test_point_in_an_ignore_region_is_not_an_error():
    sample = Sample("a", None, np.array([[5.0, 5]]), ignore_boxes=np.array([[20.0, 0, 40, 40]]))
    metrics = evaluate_samples([sample], lambda _: Prediction(np.array([[5.0, 5], [30, 30]])))
    assert (metrics["mae"], metrics["f1_small"]) == (0, 1)


def test_metrics_of_a_worked_example():
    true_points = {"a": [(0, 0), (500, 0)], "b": [], "c": []}
    predicted_points = {"a": [(3, 4)], "b": [], "c": [(1, 1)]}
    samples = [
        Sample(image_name, None, np.array(image_points, float).reshape(-1, 2))
        for image_name, image_points in true_points.items()
    ]
    metrics = evaluate_samples(
        samples, lambda s: Prediction(np.array(predicted_points[s.name], float).reshape(-1, 2))
    )
    assert metrics["f1_1_100"] == pytest.approx(0.95 / 2)  # 5 px is below thresholds 6 to 100
    # At 5 px, a Gaussian with sigma 5 is 0.607, which passes three of the ten thresholds.
    assert metrics["gauss5_map"] == pytest.approx((0.3 + 1 + 0) / 3)
    assert (metrics["gauss5_ar50"], metrics["gauss5_ar75"]) == pytest.approx((1.5 / 3, 1 / 3))
    assert metrics["nae"] == 0.5
