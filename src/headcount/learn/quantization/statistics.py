"""The statistics of a network's activations on calibration inputs."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headcount.core.cpu import count_usable_cores
from headcount.inference.session import NetworkInputs, OnnxSession
from headcount.learn.quantization.float_graph import FloatGraph

# Layers with this few input channels cause most of the error of rounded weights.
_MAX_NARROW_CHANNELS = 32
_PATCHES_PER_INPUT = 128


class ChannelStatistics(NamedTuple):
    """One value per channel of a tensor. The range from `minimum` to `maximum` includes 0."""

    minimum: NDArray[np.float64]
    maximum: NDArray[np.float64]
    mean: NDArray[np.float64]


class ActivationStatistics(NamedTuple):
    channels: dict[str, ChannelStatistics]  # by tensor: the integer nodes' inputs and results
    patch_covariances: dict[str, NDArray[np.float64]]  # by the result of each narrow convolution


def collect_statistics(
    graph: FloatGraph, calibration_inputs: Iterable[NetworkInputs]
) -> ActivationStatistics:
    """Run `graph` on each of `calibration_inputs`, a batch of one image."""
    source_names = (node.input[0] for node in graph.integer_nodes.values())
    tensor_names = sorted({*graph.integer_nodes, *source_names})
    model = copy.deepcopy(graph.model)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensor_names)
    session = OnnxSession(model.SerializeToString(), count_usable_cores(), "cpu")
    convolutions = {
        name: node for name, node in graph.integer_nodes.items() if node.op_type == "Conv"
    }
    rows, patches, rng = defaultdict(list), defaultdict(list), np.random.default_rng(0)
    for inputs in calibration_inputs:
        tensors = session.run(inputs)
        for name, tensor in tensors.items():
            rows[name].append([reduce(tensor, (0, 2, 3)) for reduce in (np.min, np.max, np.mean)])
        for name, node in convolutions.items():
            (tensor,), kernel = tensors[node.input[0]], graph.constants[node.input[1]]
            if kernel.shape[1] == len(tensor) <= _MAX_NARROW_CHANNELS:
                patches[name].append(_sample_patches(tensor, kernel.shape[2:], rng))
    channels = {}
    for name in tensor_names:
        minima, maxima, means = np.array(rows[name], np.float64).swapaxes(0, 1)
        channels[name] = ChannelStatistics(
            minima.min(axis=0, initial=0), maxima.max(axis=0, initial=0), means.mean(axis=0)
        )
    covariances = {name: np.cov(np.concatenate(patches[name]), rowvar=False) for name in patches}
    return ActivationStatistics(channels, covariances)


def _sample_patches(
    tensor: NDArray[np.float32], kernel_shape: tuple[int, ...], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Return random patches of `tensor` (C, H, W) as rows, in the order of a kernel's weights."""
    padded_tensor = np.pad(tensor, [(0, 0), *((side // 2, side // 2) for side in kernel_shape)])
    windows = sliding_window_view(padded_tensor, (len(tensor), *kernel_shape))[0]
    rows, columns = (rng.integers(side, size=_PATCHES_PER_INPUT) for side in windows.shape[:2])
    return windows[rows, columns].reshape(_PATCHES_PER_INPUT, -1)
