"""The network of Liu, Salzmann and Fua, "Context-Aware Crowd Counting", CVPR 2019."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.layers import Float32Conv1x1, initialize_normal
from headcount.learn.models.reference.density import DensityCounter
from headcount.learn.recipe import NetworkRecipe

_POOL_SIZES = (1, 2, 3, 6)


class CAN(DensityCounter):
    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained, stride=8)
        channels = self.feature_channels
        self.scale_convs = nn.ModuleList(
            nn.Conv2d(channels, channels, 1, bias=False) for _ in _POOL_SIZES
        )
        self.contrast_conv = nn.Conv2d(channels, channels, 1)
        self.head = nn.Sequential(nn.Conv2d(2 * channels, channels, 1), nn.ReLU(inplace=True))
        head_channels = [channels // divisor for divisor in (1, 1, 1, 1, 2, 4, 8)]
        for in_channels, out_channels in pairwise(head_channels):
            self.head += nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 3, padding=2, dilation=2),
                nn.BatchNorm2d(out_channels),
                nn.ReLU(inplace=True),
            )
        self.head.append(Float32Conv1x1(head_channels[-1], 1, initial_bias=0))
        initialize_normal(self.scale_convs, self.contrast_conv, self.head)

    def predict_density(self, features: Tensor) -> Tensor:
        scale_features = [
            F.interpolate(conv(pool_adaptive(features, size)), features.shape[2:], mode="bilinear")
            for conv, size in zip(self.scale_convs, _POOL_SIZES, strict=True)
        ]
        weights = torch.stack([self.contrast_conv(features - x).sigmoid() for x in scale_features])
        context = (weights * torch.stack(scale_features)).sum(dim=0) / (weights.sum(dim=0) + 1e-6)
        return self.head(torch.cat([context, features], dim=1))


def pool_adaptive(features: Tensor, output_size: int) -> Tensor:
    """`F.adaptive_avg_pool2d` as two matrix products, which export with dynamic input sizes."""

    def build_pooling_matrix(input_size: int) -> Tensor:
        input_indices = torch.arange(input_size, device=features.device)
        bin_indices = torch.arange(output_size, device=features.device)[:, None]
        ends_after_start = (input_indices + 1) * output_size > bin_indices * input_size
        starts_before_end = input_indices * output_size < (bin_indices + 1) * input_size
        bin_mask = (ends_after_start & starts_before_end).float()
        return bin_mask / bin_mask.sum(dim=1, keepdim=True)

    row_matrix, column_matrix = map(build_pooling_matrix, features.shape[2:])
    return row_matrix @ features @ column_matrix.transpose(0, 1)
