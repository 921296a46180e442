"""RAFT optical flow as a frozen input stage, so that the model file runs without PyTorch."""

from typing import Self

import torch
from torch import Tensor, nn
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from headcount.model_card.input_configs import FLOW_LEVELS_PER_PIXEL


class RaftFlow(nn.Module):
    """Maps frames and their previous frames to flow images, encoded like those of DIS flow."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        weights = Raft_Large_Weights.DEFAULT if pretrained else None
        self.raft = raft_large(weights=weights).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor, previous_images: Tensor) -> Tensor:
        flow = FLOW_LEVELS_PER_PIXEL * self.raft(2 * images - 1, 2 * previous_images - 1)[-1]
        magnitude = flow.square().sum(dim=1, keepdim=True).sqrt()
        return torch.cat([flow + 128, magnitude], dim=1).clamp(0, 255) / 255
