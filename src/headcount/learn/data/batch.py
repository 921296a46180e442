"""The batch type that the loader passes to a training task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headcount.core.array_types import ImageArray
from headcount.model_card import PADDING_VALUE

Targets = dict[str, Tensor]


class Batch(NamedTuple):
    images: tuple[Tensor, ...]  # one uint8 tensor (N, H, W, 3) per network input
    targets: Targets

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            tuple(images.to(device, non_blocking=True) for images in self.images),
            {name: target.to(device, non_blocking=True) for name, target in self.targets.items()},
        )

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The network's arguments."""
        return tuple(convert_to_tensor(images, images.device) for images in self.images)


def stack_images(images: Sequence[ImageArray], shape: tuple[int, int]) -> ImageArray:
    """Pad `images` at the right and bottom to `shape` and stack them, (N, H, W, 3)."""
    stacked_images = np.full((len(images), *shape, 3), PADDING_VALUE, np.uint8)
    for padded_image, image in zip(stacked_images, images, strict=True):
        padded_image[: image.shape[0], : image.shape[1]] = image
    return stacked_images


def convert_to_tensor(images: ImageArray | Tensor, device: torch.device) -> Tensor:
    """Convert uint8 images (N, H, W, 3) to floats (N, 3, H, W) in 0..1."""
    return torch.as_tensor(images, device=device).permute(0, 3, 1, 2) / 255
