import numpy as np
import pytest

from headcount.learn.robustness.curves import (
    compute_standardized_shifts,
    find_zero_crossing,
    predict_ni_crossing,
)


def test_standardized_shifts_match_equation_13():
    cams = np.random.default_rng(0).normal([[[0]], [[1]]], 1, (2, 30, 5))
    clean_cams, attacked_cams = cams
    expected = (attacked_cams.mean(0) - clean_cams.mean(0)) / np.vstack(
        [clean_cams, attacked_cams]
    ).std(0)
    shifts = compute_standardized_shifts(cams.mean(1), (cams**2).mean(1))
    assert np.allclose(shifts, [np.zeros(5), expected])


def test_constant_cams_have_zero_shift():
    assert not compute_standardized_shifts(np.ones((2, 5)), np.ones((2, 5))).any()


def test_zero_crossing_is_interpolated():
    assert find_zero_crossing([0, 0.1, 0.2, 0.4], np.array([0, -2, -1, 3])) == pytest.approx(0.25)
    assert find_zero_crossing([0, 0.1, 0.2], np.array([0, 1, 2])) is None


def test_predicted_crossing_solves_equation_17():
    epsilons = np.array([0, 0.01, 0.02])[:, None]
    first, second = epsilons * (3 + 20 * epsilons) * (0.6, 0.8), epsilons * (4.4, 0)
    assert predict_ni_crossing(epsilons[:, 0], first, second) == pytest.approx(0.07)
    assert predict_ni_crossing(epsilons[:, 0], first, first / 2) is None
