"""The only use of PyTorch's deprecated TorchScript ONNX exporter. pyproject.toml bounds torch.

The `torch.export` exporter cannot solve the shape constraints of the compact networks when the
input height and width are dynamic.
"""

import io
import warnings

import onnx
import torch
from torch import Tensor, nn

OPSET_VERSION = 17


def trace_to_onnx(
    module: nn.Module, example_inputs: dict[str, Tensor], output_axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """Export `module` with dynamic (N, H, W, C) inputs, and unfused weights under their names."""
    input_axes = {name: {0: "n", 1: "height", 2: "width"} for name in example_inputs}
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the deprecation notice and tracer warnings
        torch.onnx.export(
            module,
            tuple(example_inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example_inputs),
            output_names=list(output_axes),
            dynamic_axes=input_axes | output_axes,
            opset_version=OPSET_VERSION,
            dynamo=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # otherwise equal weights merge and lose their names
        )
    model = onnx.load_from_string(buffer.getvalue())
    # ONNX Runtime does not fuse weights that are also graph inputs, since callers may set them.
    del model.graph.input[sum(entry.name in example_inputs for entry in model.graph.input) :]
    return model
