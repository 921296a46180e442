import json

import numpy as np
import pytest
import torch

import headcount
from headcount.datasets import Sample
from headcount.evaluation import Prediction, evaluate_samples
from headcount.inference.loading import BUNDLED_MODELS
from headcount.learn.engine.train import train
from headcount.learn.export import ExportWrapper, export_model, load_network
from headcount.learn.recipe import load_recipe
from test_support.datasets import make_blob_image, write_shanghaitech
from test_support.paths import SAMPLE_IMAGE_PATH

IMAGE_SIZE = (768, 448)  # a multiple of 32, so that inference adds no padding
RECIPE_TEMPLATE = """
extends = "{base_recipe}"
[network]
pretrained = false
backbone = "mobilenetv4_conv_small"
[crops]
size = 96
batch_size = 4
[loss]
sigma = 4
background = 0.3
[schedule]
learning_rate = 1e-3
use_lr_schedule = true
validation_count = 1
steps = {steps}
"""


def train_on_blobs(directory, base_recipe, steps):
    images = [make_blob_image(seed) for seed in range(30)]
    dataset = write_shanghaitech(directory / "blobs", train=images[:24], test=images[24:])
    (directory / "r.toml").write_text(RECIPE_TEMPLATE.format(base_recipe=base_recipe, steps=steps))
    train([dataset], directory / "m.onnx", load_recipe(directory / "r.toml"))
    return directory / "m.onnx"


@pytest.fixture(scope="module", params=["bayesian", "can"])
def density_model(request, tmp_path_factory):
    return train_on_blobs(tmp_path_factory.mktemp(request.param), request.param, steps=200)


@pytest.fixture(scope="module")
def combined_model(tmp_path_factory, sample_image):
    """A counter with a topology prior, rescaled so that its density sums to 10 on the sample."""
    model_path = train_on_blobs(tmp_path_factory.mktemp("combined"), "bayesian-topocount", steps=4)
    network, card = load_network(model_path)
    images = torch.tensor(np.asarray(sample_image.crop((0, 0, *IMAGE_SIZE)))[None])
    with torch.no_grad():
        density_sum = ExportWrapper(network).eval()(images)["density"].sum()
        for parameter in network.head[-1].parameters():
            parameter *= 10 / density_sum
    model_path.write_bytes(export_model(network, card))
    return model_path


def test_density_prediction_is_scored_on_its_integral():
    sample = Sample("a", SAMPLE_IMAGE_PATH, np.array([(5.0, 5), (9, 9)]))
    prediction = Prediction(np.array([(4.0, 4), (4, 500)]), masses=np.array([1.5, 0.75]))
    metrics = evaluate_samples([sample], lambda _: prediction)
    assert (metrics["mae"], metrics["game1"]) == (0.25, 1.25) and "f1_large" not in metrics


def test_density_counter_learns_to_count(run_cli, density_model):
    dataset = density_model.with_name("blobs")
    result = run_cli("evaluate", dataset, "--model", density_model, "--format", "jsonl")
    metrics = json.loads(result.stdout)
    assert metrics["mae"] < 1.2 and metrics["game2"] < 4


def test_count_command_rejects_a_density_only_model(run_cli, density_model):
    result = run_cli("count", SAMPLE_IMAGE_PATH, "--model", density_model, status=2)
    assert "no points" in result.stderr


def test_combined_model_has_five_input_channels_and_an_unchanged_prior(combined_model):
    network, _ = load_network(combined_model)
    assert network.backbone.conv_stem.weight.shape[1] == 5
    original_weights = load_network(BUNDLED_MODELS["photo"])[0].state_dict()
    for name, weight in network.topology_prior.network.state_dict().items():
        assert torch.equal(weight, original_weights[name])


def test_combined_model_returns_as_many_modes_as_its_density_sum(combined_model, sample_image):
    image = sample_image.crop((0, 0, *IMAGE_SIZE))
    people, reference_points = headcount.count(image, combined_model), headcount.count(image).points
    assert len(people) == 10
    assert np.linalg.norm(people.points[:3, None] - reference_points, axis=2).min(axis=1).max() < 8


def test_combined_model_writes_three_maps(run_cli, tmp_path, combined_model):
    run_cli("count", SAMPLE_IMAGE_PATH, "--model", combined_model, "--maps", "maps")
    assert len([*tmp_path.glob("maps/*.png")]) == 3
