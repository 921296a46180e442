import numpy as np
import pytest
import torch

from headcount.learn.data.density_targets import build_bayesian_targets, build_gaussian_targets
from headcount.learn.losses.density import compute_bayesian_losses, compute_squared_error_losses
from headcount.learn.recipe import LossRecipe
from test_support.networks import make_point_crop

DENSITY = torch.rand(8, 8, generator=torch.Generator().manual_seed(0)) / 10


def compute_bayesian_loss(crop):
    outputs, targets = {"density": DENSITY[None, None]}, build_bayesian_targets([crop], (64, 64))
    return compute_bayesian_losses(outputs, targets, LossRecipe())["bayesian"].item()


def test_bayesian_loss_matches_its_definition():
    points, expected_counts = np.array([(10.0, 12), (20, 15), (50, 40)]), np.zeros(4)
    for (row, column), mass in np.ndenumerate(DENSITY.numpy()):
        distances = np.hypot(*(points - (8 * column + 4, 8 * row + 4)).T)
        likelihoods = np.exp(-np.square([40 - distances.min(), *distances]) / 128)
        expected_counts += mass * likelihoods / likelihoods.sum()
    loss = compute_bayesian_loss(make_point_crop([*points, (-30, 5)]))
    assert loss == pytest.approx(abs(expected_counts - (0, 1, 1, 1)).sum(), rel=1e-4)


def test_bayesian_loss_of_an_empty_crop_is_the_density_outside_ignored_regions():
    loss = compute_bayesian_loss(make_point_crop([], ignore_boxes=(0, 0, 64, 32)))
    assert loss == pytest.approx(DENSITY[4:].sum().item())


def test_gaussian_target_sums_to_the_head_count_with_a_corner_head_and_padding():
    density = torch.zeros(1, 1, 8, 12, requires_grad=True)
    targets = build_gaussian_targets([make_point_crop([(0, 0), (30, 30), (30, 30)])], (64, 96), 15)
    compute_squared_error_losses({"density": density}, targets, LossRecipe())[
        "squared_error"
    ].backward()
    assert density.grad.sum().item() == pytest.approx(-2 * 3, rel=1e-4)
