"""The base class of the density counters that TopoCount is combined with."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.layers import disable_strided_depthwise_autocast, normalize_imagenet
from headcount.learn.models.reference.topology_prior import FrozenTopologyPrior
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import TilingConfig


class DensityCounter(nn.Module):
    """Maps images whose sides are multiples of 32 to a density map.

    density:    (N, 1, H/8, W/8) head count per cell.
    likelihood: (N, 1, H, W) from the topology prior, whose maps are input channels 4 and 5.
    """

    input_names = ("image",)
    tiling = TilingConfig(size_multiple=32, likelihood_stride=1, tile_size=2048, tile_margin=128)

    def __init__(self, recipe: NetworkRecipe, pretrained: bool, stride: int) -> None:
        super().__init__()
        self.backbone, self.feature_channels = _build_backbone(recipe.backbone, pretrained, stride)
        prior_recipe = recipe.topology_prior
        self.topology_prior = FrozenTopologyPrior(prior_recipe) if prior_recipe else None
        if self.topology_prior:
            stem = next(layer for layer in self.backbone.modules() if isinstance(layer, nn.Conv2d))
            stem.weight = nn.Parameter(F.pad(stem.weight.detach(), (0, 0, 0, 0, 0, 2)))
            stem.in_channels = 5
            if not recipe.keep_rgb_filters:
                stem.reset_parameters()

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        if self.topology_prior is None:
            return {"density": self.predict_density(self.backbone(normalize_imagenet(images))[-1])}
        prior_maps = self.topology_prior(images)
        features = self.backbone(torch.cat([normalize_imagenet(images), prior_maps], dim=1))[-1]
        return {"density": self.predict_density(features), "likelihood": prior_maps[:, 1:]}

    def predict_density(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def decode_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return outputs


def _build_backbone(name: str, pretrained: bool, stride: int) -> tuple[nn.Module, int]:
    """Return the backbone truncated at `stride`, and its output channel count."""
    feature_index = {8: -3, 16: -2}[stride]
    backbone: Any = timm.create_model(
        name, pretrained=pretrained, features_only=True, out_indices=(feature_index,)
    )
    feature_info = backbone.feature_info[feature_index]
    if hasattr(backbone, "blocks"):  # timm's MobileNets also run the stages after out_indices
        del backbone.blocks[feature_info["stage"] :]
    disable_strided_depthwise_autocast(backbone)
    return backbone, feature_info["num_chs"]
