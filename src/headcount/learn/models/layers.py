"""Layers and tensor operations shared by the networks."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalize_imagenet(images: Tensor) -> Tensor:
    """Standardize RGB images (N, 3, H, W) in 0..1 with ImageNet's channel statistics."""
    mean = images.new_tensor(_IMAGENET_MEAN)[:, None, None]
    return (images - mean) / images.new_tensor(_IMAGENET_STD)[:, None, None]


def fuse_deep_features(
    frame_features: Tensor, motion_features: Tensor, mode: Literal["gate", "sum"], alpha: float = 1
) -> Tensor:
    """MPSN's deep feature aggregation (DFA, Eq. 5)."""
    if mode == "sum":
        return frame_features + motion_features
    return alpha * frame_features * motion_features.sigmoid() + motion_features


def build_cell_grid(
    row_count: int, column_count: int, device: torch.device | None = None
) -> Tensor:
    """Return the (x, y) center of every cell of a feature map in cell units, (h, w, 2)."""
    y = torch.arange(row_count, device=device) + 0.5
    x = torch.arange(column_count, device=device) + 0.5
    grid_y, grid_x = torch.meshgrid(y, x, indexing="ij")
    return torch.stack([grid_x, grid_y], dim=2)


def convert_to_xyxy(centers: Tensor, sizes: Tensor, dim: int) -> Tensor:
    """Convert box centers and sizes to corners, concatenated along `dim`."""
    half_sizes = sizes / 2
    return torch.cat([centers - half_sizes, centers + half_sizes], dim=dim)


def build_conv_bn_relu(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> nn.Sequential:
    padding = (kernel_size - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class ResidualBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            build_conv_bn_relu(channels, channels, 3), build_conv_bn_relu(channels, channels, 3)[:2]
        )
        # A small final batch norm scale initializes the block close to the identity.
        nn.init.constant_(self.get_parameter("1.1.weight"), 0.1)

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input + super().forward(input))  # type: ignore[no-untyped-call]


class Float32Conv1x1(nn.Conv2d):
    """An output layer without autocast: bfloat16 flattens modes and biases the density sum."""

    def __init__(self, in_channels: int, out_channels: int, initial_bias: float) -> None:
        super().__init__(in_channels, out_channels, 1)
        nn.init.normal_(self.weight, std=0.01)
        nn.init.constant_(self.get_parameter("bias"), initial_bias)

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):
            return super().forward(input)
        # F.linear trains faster than the equivalent float32 convolution.
        with torch.autocast(input.device.type, enabled=False):
            channels_last = input.permute(0, 2, 3, 1).float()
            return F.linear(channels_last, self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


class _Float32DepthwiseConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


def disable_strided_depthwise_autocast(module: nn.Module) -> None:
    """Run strided depthwise layers in float32: their CPU backward is 50x slower in bfloat16."""
    for layer in find_depthwise_layers(module):
        if layer.stride != (1, 1):
            layer.__class__ = _Float32DepthwiseConv


def find_depthwise_layers(module: nn.Module) -> list[nn.Conv2d]:
    convolutions = (layer for layer in module.modules() if isinstance(layer, nn.Conv2d))
    return [layer for layer in convolutions if layer.groups == layer.in_channels]


def initialize_normal(*modules: nn.Module) -> None:
    """Draw all convolution weights from N(0, 0.01^2) and set their biases to 0."""
    for layer in nn.ModuleList(modules).modules():
        for parameter in layer.parameters() if isinstance(layer, nn.Conv2d) else ():
            nn.init.normal_(parameter, std=0.01 if parameter.ndim > 1 else 0)
