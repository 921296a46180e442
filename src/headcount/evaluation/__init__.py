"""Metrics, and the evaluation of any predictor on a dataset.

The evaluator is imported at its first use, so that `count_metrics` loads without Numba and ONNX
Runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from headcount.evaluation.count_metrics import Metrics

if TYPE_CHECKING:
    from headcount.evaluation.evaluator import Prediction, SamplePredictor, evaluate_samples

__all__ = ["Metrics", "Prediction", "SamplePredictor", "evaluate_samples"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("headcount.evaluation.evaluator"), name)
