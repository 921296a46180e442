"""The behavior of PyTorch's deprecated exporter that model files depend on."""

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import numpy_helper
from torch import nn

from headcount.learn.torchscript_export import trace_to_onnx


class ConvBatchNorm(nn.Module):
    def __init__(self):
        super().__init__()
        # Several of batch norm's initial tensors are equal, which invites deduplication.
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))

    def forward(self, image):
        return self.layers(image.permute(0, 3, 1, 2))


@pytest.fixture(scope="module")
def exported():
    module, axes = ConvBatchNorm().eval(), {"map": {0: "n", 2: "rows", 3: "columns"}}
    return module, trace_to_onnx(module, {"image": torch.zeros(1, 8, 8, 3)}, axes)


def test_weights_are_unfused_under_their_pytorch_names(exported):
    module, model = exported
    weights = {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in model.graph.initializer
    }
    expected = {
        name: tensor for name, tensor in module.state_dict().items() if tensor.is_floating_point()
    }
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)


def test_weights_are_not_graph_inputs(exported):
    assert [entry.name for entry in exported[1].graph.input] == ["image"]


def test_batch_size_and_image_size_are_dynamic(exported):
    (module, model), image = exported, torch.rand(2, 11, 17, 3)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (output,) = session.run(None, {"image": image.numpy()})
    np.testing.assert_allclose(output, module(image).detach(), atol=1e-5)
