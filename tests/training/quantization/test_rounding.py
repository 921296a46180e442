import numpy as np

from headcount.learn.quantization.rounding import MAX_WEIGHT, round_with_compensation

WEIGHTS = np.random.default_rng(0).uniform(-MAX_WEIGHT, MAX_WEIGHT, (50, 27))


def test_correlated_inputs_have_less_output_error_than_with_nearest_rounding():
    rng = np.random.default_rng(1)
    inputs = rng.normal(0, 50, (1000, 1)) + rng.normal(0, 3, (1000, 27))
    rounded_weights = round_with_compensation(WEIGHTS, np.cov(inputs, rowvar=False))
    error, nearest_error = (
        (inputs @ (WEIGHTS - weights).T).std() for weights in (rounded_weights, np.rint(WEIGHTS))
    )
    assert error < nearest_error / 3
    assert (
        np.array_equal(rounded_weights, np.rint(rounded_weights))
        and abs(rounded_weights).max() <= MAX_WEIGHT
    )


def test_constant_inputs_give_nearest_rounding():
    assert np.array_equal(round_with_compensation(WEIGHTS, np.zeros((27, 27))), np.rint(WEIGHTS))
