"""The analysis of an exported graph: which of its nodes can run on 8-bit integers."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import onnx
import onnxruntime
from onnx import NodeProto, numpy_helper


class PixelTransform(NamedTuple):
    """A float tensor that equals `gain * pixels + offset`, where `pixels` is an 8-bit input."""

    pixels: str
    gain: float
    offset: float


class FloatGraph:
    """An exported graph with batch norm and constants folded.

    Attributes:
        integer_nodes: The nodes to quantize, by the name of their result. Output layers stay in
            float32. A ReLU is part of the node before it, since an unsigned result is clipped at 0.
        pixel_transforms: The normalized input images, by tensor name. They need no calibration.
    """

    def __init__(self, content: bytes) -> None:
        self.model = _fold_constants(content)
        graph = self.model.graph
        self.constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        self.pixel_transforms = self._find_pixel_transforms()
        self.integer_nodes = self._find_integer_nodes()

    def _find_pixel_transforms(self) -> dict[str, PixelTransform]:
        pixel_tensors = {item.name for item in self.model.graph.input}
        transforms = {}
        for node in self.model.graph.node:
            source, result = node.input[0], node.output[0]
            if source in pixel_tensors and node.op_type == "Transpose":
                pixel_tensors.add(result)
            elif source in pixel_tensors and node.op_type == "Cast":
                transforms[result] = PixelTransform(source, 1, 0)
            elif node.op_type in ("Div", "Mul", "Sub"):
                operand = self.constants.get(node.input[1])
                if source not in transforms or operand is None or operand.size != 1:
                    continue
                (pixels, gain, offset), value = transforms[source], operand.item()
                if node.op_type == "Sub":
                    transforms[result] = PixelTransform(pixels, gain, offset - value)
                else:
                    factor = value if node.op_type == "Mul" else 1 / value
                    transforms[result] = PixelTransform(pixels, gain * factor, offset * factor)
        return transforms

    def _find_integer_nodes(self) -> dict[str, NodeProto]:
        nodes = self.model.graph.node
        hidden_tensors: set[str] = set()  # those on which a convolution depends
        for node in reversed(nodes):
            if node.op_type == "Conv" or hidden_tensors.intersection(node.output):
                hidden_tensors.update(node.input)
        consumer_counts = Counter(name for node in nodes for name in node.input)
        integer_nodes: dict[str, NodeProto] = {}
        for node in nodes:
            source, result = node.input[0], node.output[0]
            if node.op_type == "Relu" and source in integer_nodes:
                if consumer_counts[source] == 1 and integer_nodes[source].op_type != "Resize":
                    integer_nodes[result] = integer_nodes.pop(source)
            elif result in hidden_tensors and (
                node.op_type == "Conv"
                or (node.op_type == "Resize" and source in integer_nodes)
                or (node.op_type == "Add" and all(name in integer_nodes for name in node.input))
            ):
                integer_nodes[result] = node
        return integer_nodes


def _fold_constants(content: bytes) -> onnx.ModelProto:
    options = onnxruntime.SessionOptions()
    # Higher levels add operators that are specific to this CPU.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with tempfile.TemporaryDirectory() as directory:
        options.optimized_model_filepath = str(Path(directory) / "folded.onnx")
        onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)
