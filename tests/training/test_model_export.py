"""An exported model file computes the same maps as its PyTorch network."""

import json

import numpy as np
import pytest
import torch

from headcount.inference.loading import BUNDLED_MODELS, create_predictor, load_predictor
from headcount.learn.export import ExportWrapper, export_model, load_network, with_card
from headcount.learn.models.factory import build_network
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import CARD_KEY, ModelCard, ThresholdDecoderConfig, read_metadata

BUNDLED_CONTENT = BUNDLED_MODELS["photo"].read_bytes()


def assert_same_maps(network, content, image):
    with torch.no_grad():
        expected = ExportWrapper(network).eval()(torch.tensor(image[None]))
    actual = create_predictor(content).session.run({"image": image[None]})
    assert actual.keys() == expected.keys()
    for name, values in actual.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-3, atol=1e-4)
    return actual


def test_migrated_card_is_written_in_current_format():
    card = load_predictor().card
    predictor = create_predictor(content := with_card(BUNDLED_CONTENT, card))
    assert json.loads(read_metadata(content)[CARD_KEY])["format"] == 5
    assert predictor.card == card


def test_bundled_model_loads_into_pytorch_and_exports_again(sample_image):
    network, card = load_network(BUNDLED_MODELS["photo"])
    image = np.array(sample_image.crop((0, 0, 800, 544)))
    assert_same_maps(network, BUNDLED_CONTENT, image)
    assert_same_maps(network, export_model(network, card), image)


@pytest.mark.parametrize("same_padding", [False, True])
def test_topocount_unet_survives_export(tmp_path, sample_image, same_padding):
    torch.manual_seed(0)
    recipe = NetworkRecipe(architecture="unet", same_padding=same_padding)
    network = build_network(recipe)
    assert sum(weight.numel() for weight in network.parameters()) == 25_817_793
    card = ModelCard(
        tiling=network.tiling,
        decoder=ThresholdDecoderConfig(),
        recipe={"network": recipe.model_dump()},
    )
    (tmp_path / "unet.onnx").write_bytes(content := export_model(network, card))
    image = np.array(sample_image.resize((80, 48)))
    maps = assert_same_maps(load_network(tmp_path / "unet.onnx")[0], content, image)
    assert maps["likelihood"].shape == (1, 1, 48, 80)


@pytest.mark.parametrize("backbone", ["resnet18", "mobilenetv2_100"])
def test_other_backbones_survive_export(sample_image, backbone):
    network = build_network(NetworkRecipe(backbone=backbone))
    content = export_model(network, load_predictor().card)
    assert_same_maps(network, content, np.array(sample_image.resize((96, 64))))
