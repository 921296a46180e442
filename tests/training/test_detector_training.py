import json

import pytest
import torch

import headcount
from headcount.datasets import read_dataset
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import BUNDLED_MODELS, load_predictor
from headcount.learn.engine import trainer
from headcount.learn.engine.train import train
from headcount.learn.export import load_network
from headcount.learn.recipe import load_recipe
from test_support.datasets import make_blob_image, write_shanghaitech
from test_support.rooms import make_room_image
from test_support.training import interrupt_at_step

RECIPE_TEMPLATE = """
extends = "{base_recipe}"
[network]
pretrained = false
short_side = [128, 128]
{network}
[crops]
size = 96
batch_size = 4
[schedule]
validation_count = 1
steps = {steps}
{schedule}
"""


def write_recipe(directory, base_recipe, steps, network="", schedule=""):
    path = directory / "recipe.toml"
    path.write_text(
        RECIPE_TEMPLATE.format(
            base_recipe=base_recipe, steps=steps, network=network, schedule=schedule
        )
    )
    return path


def train_and_evaluate(dataset, recipe_path):
    model_path = recipe_path.with_name("m.onnx")
    train([dataset], model_path, load_recipe(recipe_path))
    _, samples = read_dataset(dataset).get_split("test")
    return evaluate_samples(samples, create_model_predictor(load_predictor(model_path)))


@pytest.fixture
def box_dataset(tmp_path):
    """Blobs with 16 px boxes, in Brainwash's layout."""
    (tmp_path / "cafe/day").mkdir(parents=True)
    for split, seeds in {"train": range(20), "val": range(20, 24), "test": range(24, 30)}.items():
        lines = []
        for seed in seeds:
            image, points = make_blob_image(seed)
            image.save(tmp_path / f"cafe/day/{seed}.png")
            boxes = ", ".join(f"({x - 8}, {y - 8}, {x + 8}, {y + 8})" for x, y in points)
            lines.append(f'"day/{seed}.png": {boxes};\n')
        (tmp_path / f"cafe/cafe_{split}.idl").write_text("".join(lines))
    return tmp_path / "cafe"


def test_compact_detector_learns_boxes_with_and_without_motion(run_cli, tmp_path, box_dataset):
    recipe_path = write_recipe(tmp_path, "compact-video", 140)
    run_cli("train", box_dataset, "--out", "m.onnx", "--recipe", recipe_path)
    for options in ([], ["--still"]):
        result = run_cli(
            "evaluate", box_dataset, "--model", "m.onnx", "--format", "jsonl", *options
        )
        metrics = json.loads(result.stdout)
        assert metrics["ap50"] > 0.9 and metrics["nmae"] < 0.1


def test_compact_detector_learns_from_point_annotations(tmp_path):
    images = [make_blob_image(seed) for seed in range(30)]
    dataset = write_shanghaitech(tmp_path / "blobs", train=images[:24], test=images[24:])
    metrics = train_and_evaluate(dataset, write_recipe(tmp_path, "compact-video", 120))
    assert metrics["f1_large"] > 0.9


def test_mpsn_learns_boxes_with_the_published_optimizer(tmp_path, box_dataset):
    schedule = "lr_milestones = [0.8]\nfreeze_batch_norm_at = 0.9"
    recipe_path = write_recipe(tmp_path, "mpsn-resnet18", 150, "anchors = [16]", schedule)
    metrics = train_and_evaluate(box_dataset, recipe_path)
    assert metrics["ap50"] > 0.6 and metrics["f1_large"] > 0.85


def test_sgd_training_resumes_exactly(tmp_path, box_dataset, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    recipe = load_recipe(write_recipe(tmp_path, "mpsn", 10))
    uninterrupted_path, resumed_path = tmp_path / "uninterrupted.onnx", tmp_path / "resumed.onnx"
    train([box_dataset], uninterrupted_path, recipe, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        train([box_dataset], resumed_path, recipe, device="cpu", on_step=interrupt_at_step(2))
    train([box_dataset], resumed_path, recipe, device="cpu")
    expected_network, resumed_network = (
        load_network(path)[0] for path in (uninterrupted_path, resumed_path)
    )
    assert torch.equal(expected_network.class_head.weight, resumed_network.class_head.weight)
    assert expected_network.class_head.bias.abs().min() > 0


@pytest.mark.parametrize("model_name", ["photo", "video"])
def test_detector_is_initialized_from_either_bundled_model(tmp_path, box_dataset, model_name):
    recipe = load_recipe(write_recipe(tmp_path, "compact-video", 2))
    train([box_dataset], tmp_path / "m.onnx", recipe, init=BUNDLED_MODELS[model_name])
    initial_network, initial_card = load_network(BUNDLED_MODELS[model_name])
    network, card = load_network(tmp_path / "m.onnx")
    initial_weight = initial_network.top_down_convs[0].weight
    assert torch.allclose(network.top_down_convs[0].weight, initial_weight, atol=1e-3)
    assert (card.task, card.steps) == ("boxes", initial_card.steps + 2)
    assert card.trained_on[:-1] == initial_card.trained_on


def test_bundled_video_model_is_small_and_states_its_license():
    assert BUNDLED_MODELS["video"].stat().st_size <= 15e6
    training_sets = load_predictor("video").card.trained_on
    assert any("research only" in training_set.terms for training_set in training_sets)


def test_bundled_video_model_detects_nothing_in_an_empty_room():
    assert len(headcount.count(make_room_image(0), "video")) == 0
