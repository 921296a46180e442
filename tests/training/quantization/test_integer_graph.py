import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from headcount.inference.session import OnnxSession
from headcount.learn.export import export_model
from headcount.learn.models.factory import build_network, create_model_card
from headcount.learn.quantization.integer_graph import quantize_graph
from headcount.learn.recipe import NetworkRecipe
from headcount.media.image.reader import read_image
from test_support.paths import SAMPLE_IMAGE_PATH

IMAGE = read_image(SAMPLE_IMAGE_PATH)


def crop_inputs(offset, height=128, width=160):
    crop = IMAGE[None, offset : offset + height, offset : offset + width]
    return {"image": crop.copy(), "motion": np.roll(crop, 3, axis=2) // 8}


@pytest.fixture(scope="module", params=["multitask", "detector"])
def graphs(request):
    """The float and the INT8 graph of a two-stream network with random weights."""
    torch.manual_seed(0)
    recipe = NetworkRecipe(architecture=request.param, motion="difference", pretrained=False)
    network = build_network(recipe)
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    batch = [crop_inputs(offset) for offset in range(0, 400, 50)]
    with torch.no_grad():  # sets batch norm's statistics
        arrays = (np.concatenate([inputs[name] for inputs in batch]) for name in batch[0])
        network.train()(*(torch.from_numpy(array).permute(0, 3, 1, 2) / 255 for array in arrays))
    content = export_model(network, create_model_card(recipe))
    return content, quantize_graph(content, batch)


def test_outputs_follow_the_float_graph_on_an_uncalibrated_shape(graphs):
    inputs = crop_inputs(25, 160, 96)
    expected, actual = (OnnxSession(graph, 1, "cpu").run(inputs) for graph in graphs)
    assert list(actual) == list(expected)
    for name in expected:
        error = np.abs(actual[name] - expected[name]).mean()
        assert error < 0.25 * expected[name].std(), name


def test_only_output_layers_stay_in_float(graphs):
    nodes = onnx.load_from_string(graphs[1]).graph.node
    operators = [node.op_type for node in nodes]
    assert 1 <= operators.count("Conv") <= 3 and operators.count("QLinearConv") > 50


def test_a_pair_of_products_fits_in_16_bits(graphs):
    constants = map(numpy_helper.to_array, onnx.load_from_string(graphs[1]).graph.initializer)
    max_magnitude = max(
        abs(array.astype(int)).max() for array in constants if array.dtype == np.int8
    )
    assert 2 * 255 * max_magnitude <= np.iinfo(np.int16).max


def test_a_batch_gives_the_outputs_of_its_images(graphs):
    session, rows = OnnxSession(graphs[1], 1, "cpu"), [crop_inputs(0), crop_inputs(90)]
    outputs = session.run({name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
    for name, expected in session.run(rows[1]).items():
        np.testing.assert_allclose(outputs[name][1:], expected, rtol=1e-4, atol=1e-4)
