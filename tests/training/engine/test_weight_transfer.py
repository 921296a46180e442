from dataclasses import replace

import pytest
import torch

from headcount.errors import ModelError, UsageError
from headcount.inference.loading import BUNDLED_MODELS
from headcount.learn.engine.weight_transfer import plan_weight_transfer
from headcount.learn.export import load_network
from headcount.learn.models.factory import build_network
from headcount.learn.recipe import NetworkRecipe

PHOTO_MODEL_PATH = BUNDLED_MODELS["photo"]


@pytest.fixture(scope="module")
def trunk_transfer():
    return plan_weight_transfer(PHOTO_MODEL_PATH, NetworkRecipe(architecture="detector"))


def test_detector_receives_every_weight_that_it_shares_with_the_counter(trunk_transfer):
    trunk_transfer.load_into(detector := build_network(trunk_transfer.network_recipe))
    source, target = load_network(PHOTO_MODEL_PATH)[0].state_dict(), detector.state_dict()
    assert trunk_transfer.weights.keys() == source.keys() & target.keys()
    assert all(torch.equal(source[name], target[name]) for name in trunk_transfer.weights)


@pytest.mark.parametrize("fault", ["missing", "unexpected", "reshaped"])
def test_mismatched_weight_is_named_in_the_error(trunk_transfer, fault):
    weights = dict(trunk_transfer.weights)
    name = "backbone.unknown.weight" if fault == "unexpected" else next(iter(weights))
    weights[name] = torch.zeros(1, 2, 3)
    if fault == "missing":
        del weights[name]
    with pytest.raises(ModelError, match=name):
        replace(trunk_transfer, weights=weights).load_into(
            build_network(trunk_transfer.network_recipe)
        )


def test_other_architecture_is_refused():
    with pytest.raises(UsageError, match="holds a compact network; the recipe expects a unet"):
        plan_weight_transfer(PHOTO_MODEL_PATH, NetworkRecipe(architecture="unet"))


def test_overridden_network_key_is_logged(caplog):
    plan_weight_transfer(PHOTO_MODEL_PATH, NetworkRecipe(backbone="resnet18"))
    assert "network.backbone" in caplog.text and "'resnet18'" in caplog.text
