"""The compact point localization network: an FPN with likelihood, density and size heads."""

import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.fpn import BackboneWithFPN
from headcount.learn.models.layers import Float32Conv1x1, build_conv_bn_relu
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import TilingConfig


class CompactCounter(BackboneWithFPN):
    """Maps images whose sides are multiples of 32 to up to three outputs.

    likelihood: (N, 1, H/2, W/2) logits with one mode per head.
    density:    (N, 1, H/8, W/8) log of the head count per cell.
    size:       (N, 1, H/8, W/8) log of the head width in pixels.
    """

    input_names = ("image",)
    tiling = TilingConfig(size_multiple=32, likelihood_stride=2, tile_size=1280, tile_margin=64)

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        fine_channels, coarse_channels = recipe.widths[:2]
        self.has_density_head = recipe.density
        self.likelihood_head = nn.Sequential(
            build_conv_bn_relu(fine_channels, 32, 3), Float32Conv1x1(32, 4, initial_bias=-3)
        )
        if self.has_density_head:
            self.downsample = nn.Conv2d(32, coarse_channels, 2, stride=2)
            self.density_block = build_conv_bn_relu(coarse_channels, coarse_channels, 1)
            self.density_head = Float32Conv1x1(coarse_channels, 1, initial_bias=-4)
            self.size_head = Float32Conv1x1(coarse_channels, 1, initial_bias=3)
        self.train()

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        levels = self.compute_pyramid(self.compute_lateral_features(images))
        fine_features = self.likelihood_head[0](levels[0])
        outputs = {"likelihood": F.pixel_shuffle(self.likelihood_head[1](fine_features), 2)}
        if self.has_density_head:
            features = self.density_block(levels[1] + self.downsample(fine_features))
            outputs |= {"density": self.density_head(features), "size": self.size_head(features)}
        return outputs

    def decode_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: output.sigmoid() if name == "likelihood" else output.exp()
            for name, output in outputs.items()
        }
