import numpy as np
import pytest

import headcount
from headcount.inference.loading import load_predictor
from headcount.learn.engine.train import train
from headcount.learn.recipe import load_recipe
from test_support.datasets import make_blob_image, write_shanghaitech
from test_support.training import read_flat_weights


@pytest.fixture(scope="module")
def blob_dataset(tmp_path_factory):
    images = [make_blob_image(seed) for seed in range(20)]
    return write_shanghaitech(tmp_path_factory.mktemp("blobs"), train=images)


def make_recipe(steps, motion="none", **crop_settings):
    recipe = load_recipe("multitask")
    crop_settings = {"size": 128, "batch_size": 4, "micro_batch_count": 1} | crop_settings
    schedule = {"steps": steps, "validation_count": 1, "learning_rate": 5e-3}
    return recipe.with_updates(
        {
            "network": recipe.network.with_updates({"pretrained": False, "motion": motion}),
            "crops": recipe.crops.with_updates(crop_settings),
            "schedule": recipe.schedule.with_updates(schedule),
        }
    )


def test_the_multitask_network_learns_points_and_boxes(tmp_path, blob_dataset):
    train([blob_dataset], tmp_path / "model.onnx", make_recipe(100))
    image, points = make_blob_image(100)
    people = headcount.count(image, tmp_path / "model.onnx")
    distances = np.linalg.norm(people.points[:, None] - points, axis=2)
    assert len(people) == len(points) and distances.min(axis=0).max() < 3
    assert ((people.boxes[:, :2] < people.points) & (people.points < people.boxes[:, 2:])).all()


def test_loader_threads_do_not_change_a_video_model(tmp_path, blob_dataset):
    for worker_count in (0, 2):
        recipe = make_recipe(3, "difference", size=64, worker_count=worker_count)
        train([blob_dataset], tmp_path / f"{worker_count}.onnx", recipe)
    assert read_flat_weights(tmp_path / "0.onnx").equal(read_flat_weights(tmp_path / "2.onnx"))
    assert load_predictor(tmp_path / "0.onnx").card.decoder.method == "multitask-frame"
