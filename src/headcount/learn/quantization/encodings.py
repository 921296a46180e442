"""The mapping of each activation tensor to unsigned 8-bit integers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headcount.learn.quantization.float_graph import FloatGraph
from headcount.learn.quantization.statistics import ChannelStatistics

_MAX_INTEGER = 255
# A channel's step size follows its range only partly, and only down to a limit. This leaves
# headroom in the channels that the calibration inputs hardly activated.
_EQUALIZATION_EXPONENT = 0.5
_MIN_RELATIVE_RANGE = 1 / 64


class Encoding(NamedTuple):
    """Channel c has the value `scale * channel_factors[c] * (integer - zero_point) + offset`.

    ONNX's integer operators take one scale per tensor, so `channel_factors` and `offset` are
    folded into the weights and biases of the adjacent convolutions.
    """

    scale: float
    zero_point: int
    channel_factors: NDArray[np.float64]
    offset: float = 0

    @property
    def step_sizes(self) -> NDArray[np.float64]:
        return self.scale * self.channel_factors


def compute_encodings(
    graph: FloatGraph, statistics: dict[str, ChannelStatistics]
) -> dict[str, Encoding]:
    """Return the encoding of each tensor in `statistics`."""
    channel_factors = _compute_channel_factors(graph, statistics)
    encodings = {}
    for name, channels in statistics.items():
        factors = channel_factors.get(name, np.ones_like(channels.mean))
        if transform := graph.pixel_transforms.get(name):
            zero_point = round(-transform.offset / transform.gain)
            offset = transform.offset + zero_point * transform.gain
            encodings[name] = Encoding(transform.gain, zero_point, factors, offset)
        else:
            low, high = (channels.minimum / factors).min(), (channels.maximum / factors).max()
            scale = max(high - low, 1e-6) / _MAX_INTEGER
            encodings[name] = Encoding(scale, round(-low / scale), factors)
    for name, node in graph.integer_nodes.items():
        if node.op_type == "Resize":  # it copies the integers
            encodings[name] = encodings[node.input[0]]
    return encodings


def _compute_channel_factors(
    graph: FloatGraph, statistics: dict[str, ChannelStatistics]
) -> dict[str, NDArray[np.float64]]:
    """Tensors that are joined by anything but a convolution must share their factors."""
    groups = {name: frozenset([name]) for name in graph.integer_nodes}
    for name, node in graph.integer_nodes.items():
        if node.op_type != "Conv":
            group = groups[name].union(*(groups.get(source, ()) for source in node.input))
            groups |= dict.fromkeys(group, group)
    factors: dict[str, NDArray[np.float64]] = {}
    for group in set(groups.values()):
        bounds = [(statistics[name].minimum, statistics[name].maximum) for name in group]
        magnitudes = np.abs(bounds).max(axis=(0, 1))
        relative_ranges = (magnitudes / max(magnitudes.max(), 1e-6)).clip(min=_MIN_RELATIVE_RANGE)
        factors |= dict.fromkeys(group, relative_ranges**_EQUALIZATION_EXPONENT)
    return factors
