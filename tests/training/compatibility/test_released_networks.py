"""Each network loads from a model file with the weight names of version 0.1.0."""

import hashlib
import json

import numpy as np
import onnx
import pytest

from headcount.learn.export import load_network
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

NETWORK_PATHS = sorted(RELEASE_FIXTURE_DIRECTORY.glob("networks/*.json"))
GRAPH_NAMES = {"dots": "format1-threshold", "boxes": "format2-boxes"}


def write_model_file(path, card, weight_shapes):
    """Write a model file as 0.1.0 did, with the weight at index `i` filled with `i`."""
    model = onnx.load(RELEASE_FIXTURE_DIRECTORY / "models" / f"{GRAPH_NAMES[card['task']]}.onnx")
    for index, (name, shape) in enumerate(weight_shapes.items()):
        weight = np.full(shape, index, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    metadata = {"headcount": json.dumps(card), "headcount.sha256": "0" * 64}
    onnx.helper.set_model_props(model, metadata)
    model.metadata_props[1].value = hashlib.sha256(model.SerializeToString()).hexdigest()
    onnx.save(model, path)


@pytest.mark.parametrize("fixture_path", NETWORK_PATHS, ids=lambda path: path.stem)
def test_network_loads_every_stored_weight(fixture_path, tmp_path):
    fixture = json.loads(fixture_path.read_text("utf-8"))
    model_path = tmp_path / "model.onnx"
    write_model_file(model_path, fixture["card"], fixture["weights"])
    network, _ = load_network(model_path)
    model_path.unlink()  # up to 130 MB, and pytest keeps tmp_path
    fill_values = [
        weight.flatten()[0].item()
        for name, weight in network.state_dict().items()
        if not name.endswith("num_batches_tracked")
    ]
    assert sorted(fill_values) == list(range(len(fixture["weights"])))
