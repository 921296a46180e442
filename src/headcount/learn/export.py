"""Conversion between a PyTorch network and a model file."""

import base64
import copy
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from headcount.errors import ModelError
from headcount.inference.loading import load_predictor
from headcount.learn.models.factory import Network, build_network
from headcount.learn.models.weight_names import migrate_weight_name
from headcount.learn.recipe import NetworkRecipe
from headcount.learn.torchscript_export import trace_to_onnx
from headcount.model_card import (
    BLANK_CHECKSUM,
    CARD_KEY,
    CHECKSUM_KEY,
    INT8_GRAPH_KEY,
    ModelCard,
    compute_checksum,
    read_metadata,
)

_EXAMPLE_INPUT_SHAPE = (1, 128, 128, 3)


class ExportWrapper(nn.Module):
    """The exported graph: uint8 RGB (N, H, W, 3) inputs, and decoded outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network  # "network." is the prefix of every stored weight name

    def forward(self, *images: Tensor) -> dict[str, Tensor]:
        inputs = (image.permute(0, 3, 1, 2).float() / 255 for image in images)
        return self.network.decode_outputs(self.network(*inputs))


def export_model(network: Network, card: ModelCard) -> bytes:
    """Return the model file, with the weights unfused and under their PyTorch names."""
    wrapper = ExportWrapper(copy.deepcopy(network).cpu()).eval()
    example_inputs = {
        name: torch.zeros(_EXAMPLE_INPUT_SHAPE, dtype=torch.uint8) for name in network.input_names
    }
    with torch.no_grad():
        outputs = wrapper(*example_inputs.values())
    output_axes = {
        name: {0: "n", 2: f"{name}_rows", 3: f"{name}_columns"}
        if output.ndim == 4
        else {0: "n", 1: "candidates"}
        for name, output in outputs.items()
    }
    return with_card(trace_to_onnx(wrapper, example_inputs, output_axes).SerializeToString(), card)


def with_card(content: bytes, card: ModelCard) -> bytes:
    """Return the model file `content` with `card` as its card, and a new checksum."""
    return _update_metadata(content, {CARD_KEY: card.model_dump_json()})


def with_int8_graph(content: bytes, int8_graph: bytes) -> bytes:
    """Return the model file `content` with `int8_graph` in its metadata, and a new checksum."""
    return _update_metadata(content, {INT8_GRAPH_KEY: base64.b64encode(int8_graph).decode()})


def _update_metadata(content: bytes, updates: dict[str, str]) -> bytes:
    model = onnx.load_from_string(content)
    metadata = read_metadata(content) | updates | {CHECKSUM_KEY: BLANK_CHECKSUM}
    onnx.helper.set_model_props(model, metadata)
    metadata[CHECKSUM_KEY] = compute_checksum(model.SerializeToString())
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())


def load_network(path: Path) -> tuple[Network, ModelCard]:
    """Rebuild the trainable network of a model file."""
    card = load_predictor(path).card
    network = build_network(NetworkRecipe.model_validate(card.recipe["network"]))
    # The exporter omits batch norm's counters.
    weights = {
        name: tensor
        for name, tensor in network.state_dict().items()
        if name.endswith("num_batches_tracked")
    }
    for initializer in onnx.load_from_string(path.read_bytes()).graph.initializer:
        name = migrate_weight_name(initializer.name.removeprefix("network."))
        weights[name] = torch.tensor(numpy_helper.to_array(initializer))
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ModelError(f"model {path}: its weights do not match its recipe ({error})") from None
    return network, card
