"""A trained TopoCount as the frozen input stage of a density counter (Section 3.4)."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.compact_counter import CompactCounter
from headcount.learn.models.reference.topocount import TopoCountUNet
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import ThresholdDecoderConfig

_DILATION_STEPS = 6  # the maximum distance in cells from a blob's high-threshold seed


class FrozenTopologyPrior(nn.Module):
    """Maps images to the topological dot map and the likelihood, (N, 2, H, W)."""

    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__()
        network_class = TopoCountUNet if recipe.architecture == "unet" else CompactCounter
        self.network = network_class(recipe.model_copy(update={"density": False}), pretrained=False)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        likelihood = self.network(images)["likelihood"].sigmoid()
        maps = torch.cat([apply_hysteresis(likelihood), likelihood], dim=1)
        stride = self.network.tiling.likelihood_stride
        return F.interpolate(maps, scale_factor=float(stride), mode="bilinear")


def apply_hysteresis(likelihood: Tensor) -> Tensor:
    """Apply TopoCount's double threshold to (N, 1, h, w) using only ONNX operators."""
    config = ThresholdDecoderConfig()
    blobs, low_mask = (
        (likelihood > config.high_threshold).float(),
        (likelihood > config.low_threshold).float(),
    )
    for _ in range(_DILATION_STEPS):
        blobs = F.max_pool2d(blobs, 3, stride=1, padding=1) * low_mask
    return blobs
