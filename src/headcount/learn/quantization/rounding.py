"""Rounding a layer's weights so that its output changes least (GPTQ, Frantar et al., 2023)."""

import numpy as np
from numpy.typing import NDArray

# Without VNNI, x86 adds pairs of products in a saturating 16-bit sum, and 2 * 255 * 64 < 2**15.
MAX_WEIGHT = 64
_DAMPING = 0.01  # as a fraction of the mean variance


def round_with_compensation(
    weights: NDArray[np.float64], covariance: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Round `weights` (outputs, K), given the `covariance` (K, K) of their integer inputs.

    The columns are rounded in order, and each one's error is offset in the columns after it.
    """
    damping = _DAMPING * (covariance.diagonal().mean() + 1) * np.eye(len(covariance))
    factor = np.linalg.cholesky(np.linalg.inv(covariance + damping), upper=True)
    rounded_weights, errors = np.zeros_like(weights), np.zeros_like(weights)
    for index in range(len(covariance)):
        column = weights[:, index] - errors[:, :index] @ factor[:index, index]
        rounded_weights[:, index] = np.rint(column).clip(-MAX_WEIGHT, MAX_WEIGHT)
        errors[:, index] = (column - rounded_weights[:, index]) / factor[index, index]
    return rounded_weights
