"""A timm backbone with a feature pyramid network (FPN)."""

from itertools import pairwise
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.layers import (
    ResidualBlock,
    build_conv_bn_relu,
    disable_strided_depthwise_autocast,
    find_depthwise_layers,
)
from headcount.learn.recipe import NetworkRecipe

_INPUT_MEAN, _INPUT_STD = 0.449, 0.226  # ImageNet's statistics, averaged over the channels


class BackboneWithFPN(nn.Module):
    """The base of both compact networks, so that either can be initialized from the other."""

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__()
        self.backbone = _build_backbone(recipe.backbone, pretrained)
        with torch.no_grad():
            probe_features = self.backbone.eval()(torch.zeros(1, 3, 64, 64))[-4:]
        self.lateral_convs = nn.ModuleList(
            build_conv_bn_relu(features.shape[1], channels, 1)
            for features, channels in zip(probe_features, recipe.widths, strict=True)
        )
        self.top_down_convs = nn.ModuleList(
            nn.Conv2d(coarse_channels, fine_channels, 1)
            for fine_channels, coarse_channels in pairwise(recipe.widths)
        )
        self.fusion_blocks = nn.ModuleList(
            nn.Sequential(
                build_conv_bn_relu(channels, channels, 3),
                *(ResidualBlock(channels) for _ in range(block_count)),
            )
            for channels, block_count in zip(recipe.widths, recipe.blocks, strict=False)
        )

    def compute_lateral_features(self, images: Tensor) -> list[Tensor]:
        """Return the projected backbone features at strides 4, 8, 16 and 32."""
        features = self.backbone((images - _INPUT_MEAN) / _INPUT_STD)[-4:]
        return [conv(x) for conv, x in zip(self.lateral_convs, features, strict=True)]

    def compute_pyramid(self, lateral_features: list[Tensor]) -> list[Tensor]:
        """Run the top-down pathway and return the levels at strides 4, 8 and 16."""
        levels = [lateral_features[3]]
        for index in (2, 1, 0):
            top_down = F.interpolate(self.top_down_convs[index](levels[0]), scale_factor=2.0)
            levels.insert(0, self.fusion_blocks[index](lateral_features[index] + top_down))
        return levels[:3]

    def freeze_slow_filters(self) -> None:
        """Freeze the stem and 5x5 depthwise layers: few parameters, with a slow CPU backward."""
        stem_layers = list(self.backbone.children())[:2]
        large_kernel_layers = [
            layer for layer in find_depthwise_layers(self.backbone) if layer.kernel_size[0] > 3
        ]
        for layer in (*stem_layers, *large_kernel_layers):
            layer.requires_grad_(False)


def _build_backbone(name: str, pretrained: bool) -> nn.Module:
    backbone: Any = timm.create_model(name, pretrained=pretrained, features_only=True)
    if name.startswith("mobilenetv4"):
        backbone.blocks[-1] = nn.Identity()  # this stage only expands channels for the classifier
    disable_strided_depthwise_autocast(backbone)
    return backbone
