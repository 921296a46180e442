from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.datasets import Sample
from headcount.errors import UsageError
from headcount.evaluation.point_metrics import match_points
from headcount.inference.loading import BUNDLED_MODELS, PRECISION_VARIABLE, create_predictor
from headcount.learn.engine import quantization
from headcount.learn.export import load_network, with_card
from headcount.learn.recipe import NetworkRecipe
from headcount.media.image.reader import read_image
from headcount.model_card import INT8_GRAPH_KEY, read_metadata
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.training import make_training_data, read_flat_weights

IMAGE = read_image(SAMPLE_IMAGE_PATH)
CONTENT = BUNDLED_MODELS["photo"].read_bytes()


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("quantized") / "model.onnx"
    sample = Sample("sample", SAMPLE_IMAGE_PATH, np.empty((0, 2)))
    path.write_bytes(quantization.add_int8_graph(CONTENT, [sample, sample]))
    return path


@pytest.fixture(scope="module")
def float_people():
    return create_predictor(CONTENT, precision="float32").count_people(IMAGE)


def test_int8_finds_the_heads_that_float32_finds(model_path, float_people):
    people = headcount.count(IMAGE, model=model_path)
    assert not np.array_equal(people.scores, float_people.scores)
    assert abs(len(people) - len(float_people)) <= 1
    assert (~match_points(float_people.points, people.points, 4)).sum() <= 1


def test_environment_variable_selects_the_float_graph(model_path, float_people, monkeypatch):
    headcount.count(IMAGE[:64, :64], model=model_path)  # caches the INT8 predictor
    monkeypatch.setenv(PRECISION_VARIABLE, "float32")
    assert np.array_equal(headcount.count(IMAGE, model=model_path).scores, float_people.scores)


def test_unknown_precision_is_rejected(model_path, monkeypatch):
    monkeypatch.setenv(PRECISION_VARIABLE, "fp16")
    with pytest.raises(UsageError, match="HEADCOUNT_PRECISION must be int8 or float32, got 'fp16'"):
        headcount.count(IMAGE, model=model_path)


def test_float_weights_remain_trainable(model_path):
    assert read_flat_weights(model_path).equal(read_flat_weights(BUNDLED_MODELS["photo"]))


def test_a_new_card_keeps_the_int8_graph(model_path):
    content = model_path.read_bytes()
    edited_content = with_card(
        content, load_network(model_path)[1].with_updates({"description": "new"})
    )
    assert create_predictor(edited_content).card.description == "new"
    assert read_metadata(edited_content)[INT8_GRAPH_KEY] == read_metadata(content)[INT8_GRAPH_KEY]


@pytest.mark.parametrize(("max_loss", "is_kept"), [(10, True), (-10, False)])
def test_training_keeps_int8_within_the_tolerance(max_loss, is_kept, tmp_path, monkeypatch):
    Image.fromarray(IMAGE[:96, :128]).save(path := tmp_path / "crop.png")
    sample = Sample("crop", path, np.array([[10.0, 10.0]]))
    samples = [sample] * quantization.MIN_CALIBRATION_IMAGES
    data = replace(make_training_data(*samples), validation_samples={"crops": [sample]})
    monkeypatch.setattr(quantization, "MAX_METRIC_LOSS", max_loss)
    monkeypatch.setattr(quantization, "quantize_graph", lambda content, inputs: content)
    result = quantization.quantize_if_accurate(CONTENT, NetworkRecipe(), data)
    assert (result != CONTENT) == is_kept


def test_a_papers_network_stays_in_float():
    data = make_training_data(*[None] * quantization.MIN_CALIBRATION_IMAGES)
    assert quantization.quantize_if_accurate(b"", NetworkRecipe(architecture="unet"), data) == b""
