"""Building the INT8 graph of a network. It has the inputs and outputs of the float graph."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from headcount.inference.session import NetworkInputs
from headcount.learn.quantization.encodings import compute_encodings
from headcount.learn.quantization.float_graph import FloatGraph
from headcount.learn.quantization.rounding import MAX_WEIGHT, round_with_compensation
from headcount.learn.quantization.statistics import ActivationStatistics, collect_statistics

_ONNX_RUNTIME_DOMAIN = "com.microsoft"  # standard ONNX has no quantized addition
_MAX_BIAS = 2**30  # leaves half of the int32 accumulator for the products


def quantize_graph(content: bytes, calibration_inputs: Iterable[NetworkInputs]) -> bytes:
    """Return the INT8 version of the ONNX model `content`, without its metadata."""
    graph = FloatGraph(content)
    return _IntegerGraphBuilder(graph, collect_statistics(graph, calibration_inputs)).build_model()


class _IntegerGraphBuilder:
    """Emits each tensor in both float and integer form, then removes what no output needs."""

    def __init__(self, graph: FloatGraph, statistics: ActivationStatistics) -> None:
        self._graph, self._statistics = graph, statistics
        self._encodings = compute_encodings(graph, statistics.channels)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = list(graph.model.graph.initializer)

    def build_model(self) -> bytes:
        source = self._graph.model
        for node in source.graph.node:
            name = node.output[0]
            if name in self._graph.integer_nodes:
                self._add_integer_node(self._graph.integer_nodes[name], name)
                self._add_dequantization(name)
                continue
            self._nodes.append(node)
            if name in self._encodings:
                inputs = [name, *self._get_operands(name)[1:]]
                self._nodes.append(helper.make_node("QuantizeLinear", inputs, [f"{name}.uint8"]))
        used_names, used_nodes = {output.name for output in source.graph.output}, []
        for node in reversed(self._nodes):
            if used_names.intersection(node.output):
                used_names.update(node.input)
                used_nodes.append(node)
        constants = [constant for constant in self._constants if constant.name in used_names]
        graph = helper.make_graph(
            used_nodes[::-1], "int8", source.graph.input, source.graph.output, constants
        )
        opsets = [opset for opset in source.opset_import if not opset.domain]
        opsets.append(helper.make_opsetid(_ONNX_RUNTIME_DOMAIN, 1))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=source.ir_version)
        return bytes(model.SerializeToString())

    def _add_integer_node(self, node: NodeProto, name: str) -> None:
        result, *result_encoding = self._get_operands(name)
        inputs, domain = self._get_operands(node.input[0]), None
        if node.op_type == "Conv":
            *weights, bias = self._quantize_weights(node, name)
            operator, inputs = "QLinearConv", [*inputs, *weights, *result_encoding, bias]
        elif node.op_type == "Add":
            operator, domain = "QLinearAdd", _ONNX_RUNTIME_DOMAIN
            inputs += [*self._get_operands(node.input[1]), *result_encoding]
        else:
            operator, inputs = node.op_type, [inputs[0], *node.input[1:]]
        self._nodes.append(helper.make_node(operator, inputs, [result], domain=domain))
        self._nodes[-1].attribute.extend(node.attribute)

    def _add_dequantization(self, name: str) -> None:
        factors = self._encodings[name].channel_factors[:, None, None]
        operands, equalized_name = self._get_operands(name), f"{name}.equalized"
        self._nodes += [
            helper.make_node("DequantizeLinear", operands, [equalized_name]),
            helper.make_node(
                "Mul", [equalized_name, self._add_constant(factors, np.float32)], [name]
            ),
        ]

    def _quantize_weights(self, node: NodeProto, name: str) -> list[str]:
        """Return the names of the weights, their scales, their zero point and the bias."""
        source, result = self._encodings[node.input[0]], self._encodings[name]
        kernel, *bias = (self._graph.constants[constant] for constant in node.input[1:])
        # Channel vectors are reshaped to (groups, 1, inputs, 1), to broadcast with `weights`.
        output_count, input_count = kernel.shape[:2]
        group_count = len(source.channel_factors) // input_count
        weights = kernel.reshape(group_count, output_count // group_count, input_count, -1)
        step_sizes = source.step_sizes.reshape(group_count, 1, input_count, 1)
        input_means = self._statistics.channels[node.input[0]].mean.reshape(step_sizes.shape)
        biases = np.reshape(bias or np.zeros(output_count), (group_count, -1, 1, 1))
        scales = abs(weights * step_sizes).max(axis=(2, 3), keepdims=True) / MAX_WEIGHT
        scales = np.maximum(scales, abs(biases) / _MAX_BIAS).clip(min=1e-20)
        integers = self._round_weights(weights * step_sizes / scales, name, source.step_sizes)
        # The bias absorbs the mean error of the rounded weights, and the input's offset.
        rounded_weights = integers * scales / step_sizes
        mean_errors = weights * input_means - rounded_weights * (input_means - source.offset)
        biases = biases + mean_errors.sum(axis=(2, 3), keepdims=True)
        weight_scales = scales.ravel() / (source.scale * result.channel_factors)
        return [
            self._add_constant(integers.reshape(kernel.shape), np.int8),
            self._add_constant(weight_scales, np.float32),
            self._add_constant(0, np.int8),
            self._add_constant(np.rint(biases / scales).ravel(), np.int32),
        ]

    def _round_weights(
        self, weights: NDArray[np.float64], name: str, step_sizes: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        if (covariance := self._statistics.patch_covariances.get(name)) is None:
            return np.rint(weights)
        column_steps = step_sizes.repeat(weights.shape[-1])
        covariance = covariance / np.outer(column_steps, column_steps)
        matrix = weights.reshape(-1, len(covariance))
        return round_with_compensation(matrix, covariance).reshape(weights.shape)

    def _get_operands(self, name: str) -> list[str]:
        """Return the names of the integer form of tensor `name`, its scale and its zero point."""
        encoding, transform = self._encodings[name], self._graph.pixel_transforms.get(name)
        return [
            transform.pixels if transform else f"{name}.uint8",
            self._add_constant(encoding.scale, np.float32),
            self._add_constant(encoding.zero_point, np.uint8),
        ]

    def _add_constant(self, value: ArrayLike, dtype: DTypeLike) -> str:
        name = f"constant.{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name
