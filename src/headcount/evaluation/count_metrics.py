"""Metrics that need only a true and a predicted count per image."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Metrics = dict[str, float]


def compute_count_metrics(true_counts: ArrayLike, predicted_counts: ArrayLike) -> Metrics:
    """Compare two non-empty sequences of equal length. A density's count may be fractional."""
    true_values, predicted_values = np.array([true_counts, predicted_counts], np.float64)
    errors = abs(predicted_values - true_values)
    per_image_values = {
        # MPSN's Eq. 9, defined as 0 where both counts are 0.
        "nmae": errors / (true_values + predicted_values).clip(min=1),
        "score": errors < 0.5,
        "within_one": errors < 1.5,
        "nae": errors[true_values > 0] / true_values[true_values > 0],
        "empty_right": errors[true_values == 0] < 0.5,
    }
    return {
        "pictures": len(true_values),
        "heads": int(true_values.sum()),
        "predicted": round(predicted_values.sum()),
        **compute_mae_and_rmse(errors),
        **{name: float(values.mean()) for name, values in per_image_values.items() if len(values)},
    }


def compute_tally_metrics(true_counts: ArrayLike, predicted_counts: ArrayLike) -> Metrics:
    """Return the count metrics and `bias`, the mean signed error; positive is an overcount."""
    bias = float(np.subtract(predicted_counts, true_counts, dtype=np.float64).mean())
    return compute_count_metrics(true_counts, predicted_counts) | {"bias": bias}


def compute_mae_and_rmse(absolute_errors: NDArray[np.float64], suffix: str = "") -> Metrics:
    return {
        f"mae{suffix}": float(absolute_errors.mean()),
        f"rmse{suffix}": float(np.square(absolute_errors).mean() ** 0.5),
    }
