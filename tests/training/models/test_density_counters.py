import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from headcount.inference.loading import create_predictor
from headcount.learn.models.factory import build_network
from headcount.learn.models.reference.can import pool_adaptive
from headcount.learn.models.reference.topology_prior import apply_hysteresis
from headcount.learn.recipe import NetworkRecipe, load_recipe
from headcount.topology.peaks import apply_double_threshold
from test_support.networks import (
    count_parameters,
    export_with_recipe,
    run_with_calibrated_batch_norm,
)


@pytest.mark.parametrize(
    ("name", "parameter_count"), [("bayesian", 21_499_457), ("can", 18_103_489)]
)
def test_network_has_the_published_parameter_count(name, parameter_count):
    with torch.device("meta"):
        assert count_parameters(build_network(load_recipe(name).network)) == parameter_count


@pytest.mark.parametrize("name", ["bayesian", "can"])
def test_exported_model_matches_pytorch(sample_image, name):
    torch.manual_seed(0)
    recipe = load_recipe(name).network
    network, images = build_network(recipe), np.array(sample_image.resize((160, 96)))[None]
    expected = run_with_calibrated_batch_norm(network, images)["density"]
    session = create_predictor(export_with_recipe(network, recipe)).session
    density = session.run({"image": images})["density"]
    assert density.shape == (1, 1, 12, 20)
    np.testing.assert_allclose(density, expected, atol=1e-3 * expected.abs().max().item())


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 2, 3, 6]))
def test_adaptive_pooling_matches_pytorch(height, width, output_size):
    features = torch.arange(2.0 * height * width).reshape(1, 2, height, width).sin()
    expected = F.adaptive_avg_pool2d(features, output_size)
    assert torch.allclose(pool_adaptive(features, output_size), expected, atol=1e-5)


def test_hysteresis_matches_the_double_threshold():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 90)), 1.2)
    likelihood = torch.tensor(10 * noise - 3).sigmoid()
    expected = apply_double_threshold(likelihood.numpy(), 0.5, 0.4)
    assert (expected != (likelihood > 0.4).numpy()).any()
    assert (apply_hysteresis(likelihood[None, None])[0, 0].numpy() == expected).all()


def test_unet_topology_prior_is_frozen_in_training_mode():
    prior = NetworkRecipe(architecture="unet", same_padding=True)
    recipe = NetworkRecipe(architecture="can", backbone="resnet18", topology_prior=prior)
    likelihood = build_network(recipe).train()(torch.rand(2, 3, 32, 64))["likelihood"]
    assert likelihood.shape == (2, 1, 32, 64) and not likelihood.requires_grad
