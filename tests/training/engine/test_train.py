"""Training runs in this process, from datasets to a model file."""

import shutil
from multiprocessing import active_children

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import headcount
from headcount.errors import DatasetError, TrainingError, UsageError
from headcount.inference.loading import BUNDLED_MODELS, load_predictor
from headcount.learn.engine import trainer
from headcount.learn.engine.train import train
from headcount.learn.recipe import load_recipe
from test_support.datasets import make_blob_image, write_shanghaitech
from test_support.training import interrupt_at_step, make_minimal_recipe, read_flat_weights


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_resumed_run_equals_uninterrupted_run(tmp_path, blob_dataset, monkeypatch, optimizer):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    recipe = make_minimal_recipe(6, freeze_batch_norm_at=0.5, optimizer=optimizer)
    resumed_path, expected_path, reports = tmp_path / "a.onnx", tmp_path / "b.onnx", []
    for step in (2, 5):  # before and after batch norm is frozen
        with pytest.raises(KeyboardInterrupt):
            train(
                [blob_dataset], resumed_path, recipe, device="cpu", on_step=interrupt_at_step(step)
            )
    train([blob_dataset], resumed_path, recipe, device="cpu", on_step=reports.append)
    assert [report.step for report in reports] == [6]
    train([blob_dataset], expected_path, recipe, device="cpu")
    assert torch.equal(read_flat_weights(resumed_path), read_flat_weights(expected_path))


def test_another_seed_gives_other_weights(tmp_path, blob_dataset):
    checkpoints = []
    for seed in (0, 1):
        recipe, output_path = make_minimal_recipe(seed=seed), tmp_path / f"{seed}.onnx"
        with pytest.raises(KeyboardInterrupt):
            train([blob_dataset], output_path, recipe, device="cpu", on_step=interrupt_at_step(1))
        checkpoints.append(load_file(*tmp_path.glob(f"{seed}.*.safetensors")))
    name = "network/density_head.weight"
    assert not torch.equal(checkpoints[0][name], checkpoints[1][name])


def test_loader_workers_give_the_same_weights_and_exit_with_the_run(tmp_path, blob_dataset):
    initial_child_count, child_counts = len(active_children()), set()
    for worker_count in (0, 2):
        child_counts.clear()
        train(
            [blob_dataset],
            tmp_path / f"{worker_count}.onnx",
            make_minimal_recipe(3, crops={"worker_count": worker_count}),
            device="cpu",
            on_step=lambda _: child_counts.add(len(active_children())),
        )
        assert child_counts == {initial_child_count + worker_count}
        assert len(active_children()) == initial_child_count
    assert torch.equal(
        read_flat_weights(tmp_path / "0.onnx"), read_flat_weights(tmp_path / "2.onnx")
    )


def test_changed_labels_restart_from_step_zero(tmp_path, blob_dataset):
    arguments = [blob_dataset], tmp_path / "m.onnx", make_minimal_recipe()
    with pytest.raises(KeyboardInterrupt):
        train(*arguments, device="cpu", on_step=interrupt_at_step(2))
    write_shanghaitech(blob_dataset, train=[(make_blob_image(0)[0], [(1, 1)])])
    with pytest.raises(KeyboardInterrupt):  # a resumed run would never report step 1
        train(*arguments, device="cpu", on_step=interrupt_at_step(1))


def test_existing_output_survives_an_interruption_and_is_then_backed_up(tmp_path, blob_dataset):
    output_path, recipe = tmp_path / "m.onnx", make_minimal_recipe(2)
    output_path.write_bytes(b"an earlier model")
    with pytest.raises(KeyboardInterrupt):
        train([blob_dataset], output_path, recipe, device="cpu", on_step=interrupt_at_step(1))
    assert output_path.read_bytes() == b"an earlier model"
    train([blob_dataset], output_path, recipe, device="cpu")
    assert (tmp_path / "m.previous1.onnx").read_bytes() == b"an earlier model"
    assert {path.name for path in tmp_path.iterdir()} == {"blobs", "m.onnx", "m.previous1.onnx"}


def test_fine_tuning_the_bundled_model_for_some_minutes(run_cli, tmp_path, blob_dataset):
    run_cli("train", "blobs", "--out", "m.onnx", "--init", "photo", "--minutes", 0.001, "--seed", 3)
    initial_card, card = load_predictor().card, load_predictor(tmp_path / "m.onnx").card
    assert card.steps > initial_card.steps and card.recipe["schedule"]["seed"] == 3
    assert card.trained_on[:-1] == initial_card.trained_on
    change = read_flat_weights(tmp_path / "m.onnx") - read_flat_weights(BUNDLED_MODELS["photo"])
    assert 0 < change.abs().quantile(0.9) < 0.01


def test_degenerate_images_and_points_give_finite_losses(tmp_path):
    tiny_image, gray_image = Image.new("RGB", (9, 5)), Image.new("L", (70, 300))
    points = [(0, 0), (70, 300), (-5, 900), (9, 9), (9, 9), (10, 9)]
    images = [(tiny_image, []), (tiny_image, [(4, 2)]), (gray_image, points), (tiny_image, [])]
    dataset_path, reports = write_shanghaitech(tmp_path, train=images), []
    recipe = make_minimal_recipe(12, validation_count=2)
    train([dataset_path], tmp_path / "m.onnx", recipe, device="cpu", on_step=reports.append)
    assert len(reports) == 12 and np.isfinite([report.total_loss for report in reports]).all()


@pytest.mark.parametrize("name", ["topocount", "topocount-bce", "topocount-jhu"])
def test_topocount_recipes_train_and_count(run_cli, tmp_path, name):
    images = [make_blob_image(seed, size=40, max_count=4) for seed in range(2)]
    dataset_path, reports = write_shanghaitech(tmp_path / "set", train=images), []
    (tmp_path / "r.toml").write_text(
        f'extends = "{name}"\n[network]\npretrained = false\nsame_padding = true\n'
        "[schedule]\nepochs = 3\nvalidation_count = 1"
    )
    recipe = load_recipe(tmp_path / "r.toml")
    train([dataset_path], tmp_path / "m.onnx", recipe, device="cpu", on_step=reports.append)
    assert len(reports) == 3 and np.isfinite([report.total_loss for report in reports]).all()
    assert load_predictor(tmp_path / "m.onnx").card.decoder.method == "threshold"
    assert headcount.count(images[0][0], model=tmp_path / "m.onnx").width == 40
    run_cli("count", "set/train_data/images/IMG_1.jpg", "--model", "m.onnx", "--maps", "maps")
    assert {path.name for path in tmp_path.glob("maps/*")} == {
        "IMG_1.likelihood.png",
        "IMG_1.mask.png",
    }


def test_image_directory_of_a_dataset_is_refused(tmp_path, blob_dataset):
    with pytest.raises(DatasetError, match="pass its parent directory"):
        train([blob_dataset / "train_data/images"], tmp_path / "m.onnx", make_minimal_recipe())


def test_dataset_without_labels_is_refused(tmp_path, blob_dataset):
    directory = shutil.copytree(blob_dataset / "train_data/images", tmp_path / "unlabeled")
    with pytest.raises(DatasetError, match="no training image has a label"):
        train([directory], tmp_path / "m.onnx", make_minimal_recipe())


def test_output_path_must_be_an_onnx_file(tmp_path):
    with pytest.raises(UsageError, match=r"ending in \.onnx"):
        train([tmp_path], tmp_path, make_minimal_recipe())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_missing_cuda_device_is_refused(tmp_path):
    with pytest.raises(TrainingError, match="no CUDA device"):
        train([tmp_path], tmp_path / "m.onnx", make_minimal_recipe(), device="cuda")
