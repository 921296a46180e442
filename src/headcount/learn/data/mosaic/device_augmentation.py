"""Color augmentation and synthetic motion for whole batches, on the training device."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from headcount.learn.models.layers import build_cell_grid


class AugmentationParameters(NamedTuple):
    """Per crop, shaped to broadcast over (N, 3, S, S)."""

    gain: Tensor
    gamma: Tensor
    haze: Tensor
    saturation: Tensor
    noise_std: Tensor
    previous_gain: Tensor  # of the previous frame relative to the current one
    difference_noise_std: Tensor
    camera_shift: Tensor  # (N, 2, 1, 1) in pixels


def sample_augmentation_parameters(
    crop_count: int, grayscale_probability: float, rng: np.random.Generator
) -> dict[str, Tensor]:
    """Return the fields of `AugmentationParameters` as CPU tensors."""
    shape = (crop_count, 1, 1, 1)

    def sample_mask(probability: float) -> np.ndarray:
        return rng.random(shape) < probability

    log_exposure = rng.normal(0, 0.18, shape) + sample_mask(0.06) * rng.uniform(-1.5, -0.3, shape)
    shift_std = sample_mask(0.15) * np.exp(rng.uniform(-1.5, 1.5, shape))
    arrays = {
        "gain": np.exp(log_exposure + rng.normal(0, 0.05, (crop_count, 3, 1, 1))),
        "gamma": np.exp(rng.normal(0, 0.22, shape)),
        "haze": rng.normal(0, 0.08, shape).clip(0, 0.3),
        "saturation": ~sample_mask(grayscale_probability) * rng.uniform(0.6, 1.35, shape),
        "noise_std": sample_mask(0.15) * rng.uniform(0.005, 0.04, shape) * np.exp(log_exposure / 2),
        "previous_gain": np.exp(sample_mask(0.12) * rng.normal(0, 0.3, shape)),
        "difference_noise_std": sample_mask(0.8) * np.exp(rng.uniform(-6, -3.5, shape)),
        "camera_shift": shift_std * rng.normal(0, 1, (crop_count, 2, 1, 1)),
    }
    return {name: torch.from_numpy(array.astype(np.float32)) for name, array in arrays.items()}


def augment_colors(images: Tensor, noise: Tensor, parameters: AugmentationParameters) -> Tensor:
    """`images` is (N, 3, S, S) in 0..1, and `noise` is standard normal and broadcasts to it."""
    images = parameters.gain * images.clamp(min=1e-4) ** parameters.gamma
    images = parameters.haze + (1 - parameters.haze) * images
    luma = 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]
    images = luma + parameters.saturation * (images - luma)
    return (images + parameters.noise_std * noise).clamp(0, 1)


def synthesize_motion(
    images: Tensor, flow: Tensor, noise: Tensor, parameters: AugmentationParameters
) -> Tensor:
    """Return the absolute difference from `images` warped by `flow`; 0 for crops without flow."""
    motion_count, size = len(flow), images.shape[-1]
    if not motion_count:
        return torch.zeros_like(images)
    frames = images[:motion_count]
    displacement = F.interpolate(flow.permute(0, 3, 1, 2), (size, size), mode="bilinear")
    displacement = (displacement + parameters.camera_shift[:motion_count]).permute(0, 2, 3, 1)
    grid = (build_cell_grid(size, size, images.device) + displacement) * (2 / size) - 1
    previous_frames = F.grid_sample(frames, grid, padding_mode="border", align_corners=False)
    previous_frames = (previous_frames * parameters.previous_gain[:motion_count]).clamp(max=1)
    sensor_noise = parameters.difference_noise_std[:motion_count] * noise
    difference = (frames - previous_frames + sensor_noise).abs()
    padded_difference = F.pad(
        difference.permute(0, 2, 3, 1), (0, 0) * 3 + (0, len(images) - motion_count)
    )
    return padded_difference.permute(0, 3, 1, 2)  # channels_last, like `images`
