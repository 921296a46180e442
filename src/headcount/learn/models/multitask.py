"""The multitask network: one trunk for points, boxes and density, with optional motion input."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.fpn import BackboneWithFPN
from headcount.learn.models.layers import (
    Float32Conv1x1,
    ResidualBlock,
    build_conv_bn_relu,
    fuse_deep_features,
)
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import TilingConfig

_CONTEXT_BLOCK_COUNT = 2  # at stride 32, where parameters cost little computation
_MOTION_CHANNELS = (16, 24, 32)
_MOTION_GAIN = 4  # frame differences are much smaller than pixel values
_INITIAL_BIASES = (*[-5.0] * 4, -6.0, 0.0, 0.0, 3.0, 3.0)  # in the order of the output channels
MAX_LOG_OUTPUT = 7.0  # bounds the exponentiated density and box size


class MultitaskNetwork(BackboneWithFPN):
    """Maps RGB images (N, 3, H, W) in 0..1, with H and W multiples of 32, to three maps.

    likelihood: (N, 1, H/2, W/2) logits with one mode per head.
    density:    (N, 1, H/4, W/4) the logarithm of the head count per cell.
    box:        (N, 4, H/4, W/4) the offset to the center in box sizes, log width and log height.
    """

    tiling = TilingConfig(
        size_multiple=32, likelihood_stride=2, density_stride=4, tile_size=1280, tile_margin=96
    )

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        fine_channels, coarse_channels = recipe.widths[0], recipe.widths[-1]
        self.context_blocks = nn.Sequential(
            *(ResidualBlock(coarse_channels) for _ in range(_CONTEXT_BLOCK_COUNT))
        )
        self.head = build_conv_bn_relu(fine_channels, fine_channels, 3)
        self.output_conv = Float32Conv1x1(fine_channels, len(_INITIAL_BIASES), initial_bias=0)
        self.output_conv.bias = nn.Parameter(torch.tensor(_INITIAL_BIASES))
        self.motion_stream = None if recipe.motion == "none" else _MotionStream(recipe.widths)
        self.train()

    @property
    def input_names(self) -> tuple[str, ...]:
        return ("image",) if self.motion_stream is None else ("image", "motion")

    def forward(self, images: Tensor, motion_images: Tensor | None = None) -> dict[str, Tensor]:
        features = self.compute_lateral_features(images)
        features[3] = self.context_blocks(features[3])
        if self.motion_stream is not None:
            motion_features = self.motion_stream(motion_images)
            features[0] = features[0] + motion_features[0]
            features[1] = features[1] + motion_features[1]
            features[2] = fuse_deep_features(features[2], motion_features[2], "gate", alpha=2)
        output = self.output_conv(self.head(self.compute_pyramid(features)[0]))
        likelihood, density, box = output.split([4, 1, 4], dim=1)
        return {"likelihood": F.pixel_shuffle(likelihood, 2), "density": density, "box": box}

    def decode_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return probabilities, heads per cell, and the box as dx, dy, width, height in pixels."""
        offsets, log_sizes = torch.split(outputs["box"], 2, dim=1)
        sizes = log_sizes.clamp(max=MAX_LOG_OUTPUT).exp()
        return {
            "likelihood": outputs["likelihood"].sigmoid(),
            "density": outputs["density"].clamp(max=MAX_LOG_OUTPUT).exp(),
            "box": torch.cat([offsets * sizes, sizes], dim=1),
        }


class _MotionStream(nn.Module):
    """Features of the frame difference at strides 4, 8 and 16.

    No layer has a bias or normalization, so a zero difference gives zero features: on a still
    image the network equals the same network without this stream.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stages = nn.ModuleList([nn.Conv2d(3, _MOTION_CHANNELS[0], 4, stride=4, bias=False)])
        for in_channels, out_channels in pairwise(_MOTION_CHANNELS):
            self.stages.append(nn.Conv2d(in_channels, out_channels, 3, 2, padding=1, bias=False))
        self.projections = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 1, bias=False)
            for in_channels, out_channels in zip(_MOTION_CHANNELS, widths, strict=False)
        )
        for parameter in self.stages.parameters():
            nn.init.kaiming_normal_(parameter)
        for parameter in self.projections.parameters():
            nn.init.zeros_(parameter)

    def forward(self, motion_images: Tensor) -> list[Tensor]:
        x, features = _MOTION_GAIN * motion_images, []
        for stage, projection in zip(self.stages, self.projections, strict=True):
            x = F.relu(stage(x))
            features.append(projection(x))
        return features
