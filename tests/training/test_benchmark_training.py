"""Training on the UCF benchmarks' layouts: cross-validation folds and very large images."""

import json

import numpy as np
import pytest
from PIL import Image

from headcount.errors import UsageError
from headcount.inference.predictor import Predictor
from headcount.learn.data.collate import create_batch_builder, get_training_resize_config
from headcount.learn.data.training_data import load_training_data
from headcount.learn.models.factory import create_model_card
from headcount.learn.recipe import Recipe, load_recipe
from test_support.datasets import make_blob_image, write_ucf


class DarknessSession:
    """A fake session whose likelihood is the darkness of the image."""

    output_names = ("likelihood",)

    def run(self, inputs):
        return {"likelihood": 1 - inputs["image"][:, None, ..., 0].astype(np.float32) / 255}


@pytest.fixture
def cc_50_directory(tmp_path):
    return write_ucf(
        tmp_path / "ucf", {seed: make_blob_image(seed, size=64) for seed in range(1, 51)}
    )


@pytest.fixture
def qnrf_directory(tmp_path):
    image = Image.new("RGB", (8192, 256), "white")
    image.paste("black", (4080, 110, 4120, 150))
    images = {f"{split}/img_0001": (image, [(4100, 130)]) for split in ("Train", "Test")}
    return write_ucf(tmp_path / "UCF-QNRF_ECCV18", images)


def test_held_out_fold_is_excluded_from_training_and_validation(cc_50_directory):
    training_data = load_training_data([cc_50_directory], Recipe(schedule={"fold": 2}))
    splits = (training_data.samples, *training_data.validation_samples.values())
    used_numbers = {int(sample.name) for samples in splits for sample in samples}
    assert used_numbers == set(range(1, 51)) - set(range(11, 21))


def test_evaluate_defaults_to_the_held_out_fold(run_cli, tmp_path, cc_50_directory):
    (tmp_path / "r.toml").write_text("[crops]\nsize = 64\n[schedule]\nsteps = 1")
    run_cli("train", "ucf", "--init", "photo", "--recipe", "r.toml", "--fold", 2, "--out", "m.onnx")
    record = json.loads(run_cli("evaluate", "ucf", "--model", "m.onnx", "--format", "jsonl").stdout)
    assert (record["dataset"], record["split"], record["pictures"]) == ("UCF-CC-50", "fold2", 10)


def test_fold_is_rejected_for_a_dataset_without_folds(qnrf_directory):
    with pytest.raises(UsageError, match="folds"):
        load_training_data([qnrf_directory], Recipe(schedule={"fold": 1}))


def test_qnrf_recipe_downscales_images_together_with_their_labels(qnrf_directory):
    recipe = load_recipe("topocount-ucf-qnrf")
    resize_config = get_training_resize_config(recipe)
    training_data = load_training_data([qnrf_directory], recipe, resize_config=resize_config)
    recipe = recipe.model_copy(update={"crops": recipe.crops.model_copy(update={"size": 0})})
    builder = create_batch_builder(training_data, recipe, create_model_card(recipe.network))
    batch = builder.sample_batch(np.random.default_rng(0))
    image, dot_map = batch.images[0][0].numpy(), batch.targets["dot_map"][0].numpy().squeeze()
    y, x = np.argwhere(dot_map).mean(axis=0).astype(int)
    assert image.shape[:2] == (64, 2048)
    assert image[y, x, 0] < 25


def test_qnrf_model_infers_downscaled_and_reports_original_coordinates():
    card = create_model_card(load_recipe("topocount-ucf-qnrf").network)
    image, map_shapes = np.full((4096, 4200, 3), 255, np.uint8), []
    image[3000:3020, 100:120] = 0
    prediction = Predictor(DarknessSession(), card).predict_image(
        image, on_level=lambda level: map_shapes.append(level.likelihood.shape)
    )
    assert map_shapes == [(2048, 2100)]
    assert prediction.detections.points.tolist() == [[110, 3010]]
