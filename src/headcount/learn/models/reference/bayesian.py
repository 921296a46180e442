"""The network of Ma et al., "Bayesian Loss for Crowd Count Estimation", ICCV 2019."""

import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.layers import Float32Conv1x1
from headcount.learn.models.reference.density import DensityCounter
from headcount.learn.recipe import NetworkRecipe


class BayesianCounter(DensityCounter):
    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained, stride=16)
        channels = self.feature_channels
        self.head = nn.Sequential(
            nn.Conv2d(channels, channels // 2, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels // 2, channels // 4, 3, padding=1),
            nn.ReLU(inplace=True),
            Float32Conv1x1(channels // 4, 1, initial_bias=0),
        )

    def predict_density(self, features: Tensor) -> Tensor:
        upsampled_features = F.interpolate(
            features, scale_factor=2.0, mode="bilinear", align_corners=True
        )
        return self.head(upsampled_features).abs()
