"""The per-pixel losses, and their combination with the persistence loss (TopoCount, Eq. 3)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from headcount.learn.data.batch import Targets
from headcount.learn.losses.persistence import PersistenceLoss
from headcount.learn.recipe import LossRecipe


def compute_dice_loss(likelihood: Tensor, target: Tensor) -> Tensor:
    """1 - (2 sum(EG) + 1) / (sum(E^2) + sum(G^2) + 1), which is 0 for a correct empty map too."""
    squared_sum = likelihood.square().sum() + target.square().sum()
    return 1 - (2 * (likelihood * target).sum() + 1) / (squared_sum + 1)


def compute_density_loss(log_density: Tensor, target: Tensor, valid_mask: Tensor) -> Tensor:
    """The unbiased Poisson deviance per cell, plus block and crop count errors. (N, 1, h, w)"""
    density, target = log_density.clamp(max=6).exp() * valid_mask, target * valid_mask
    errors, dims = density - target, (1, 2, 3)
    deviance = errors + torch.xlogy(target, target) - target * log_density
    block_errors = F.avg_pool2d(errors, 8, ceil_mode=True, divisor_override=1).abs()
    crop_losses = deviance.sum(dims) + block_errors.sum(dims) + errors.sum(dims).abs()
    # The square root interpolates between equal weight per head, which underweights sparse
    # scenes, and equal weight per crop.
    area = target[0].numel() / 1024
    return (crop_losses / (8 * area * (target.sum(dims) / area + 10).sqrt())).mean()


def compute_size_loss(log_size: Tensor, target: Tensor, density: Tensor) -> Tensor:
    """The smooth L1 error of the log size in the cells that heads cover. (N, 1, h, w)"""
    weights = (density * (2 * target).exp() / 64).clamp(max=1) * (-target).exp()
    errors = F.smooth_l1_loss(log_size, target, reduction="none", beta=0.2)
    return (weights * errors).sum() / (weights.sum() + 1)


def compute_localization_losses(
    outputs: dict[str, Tensor], targets: Targets, recipe: LossRecipe, stride: int, progress: float
) -> dict[str, Tensor]:
    """`stride` is the likelihood map's; `progress` is the completed fraction of the run."""
    logits, dot_map, valid_mask = outputs["likelihood"], targets["dot_map"], targets["valid_mask"]
    likelihood, losses = logits.sigmoid(), {}
    if recipe.dice:
        losses["dice"] = recipe.dice * compute_dice_loss(likelihood * valid_mask, dot_map)
    if recipe.bce:
        losses["bce"] = recipe.bce * F.binary_cross_entropy_with_logits(
            logits, dot_map, valid_mask, pos_weight=logits.new_tensor(recipe.bce_positive_weight)
        )
    # NaN has no persistence pairs; the other terms report the divergence.
    if recipe.persistence and progress >= recipe.warmup and not logits.isnan().any():
        generator = torch.Generator().manual_seed(int(targets["tile_seed"]))
        persistence_loss = PersistenceLoss(recipe.tile // stride, generator=generator)
        unused_points = [torch.empty(0, 2)] * len(logits)  # `truth` provides the counts
        losses["persistence"] = recipe.persistence * persistence_loss(
            likelihood, unused_points, ignore=valid_mask == 0, truth=dot_map
        )
    if "density" in outputs:
        density = targets["density"]
        cell_mask = F.adaptive_avg_pool2d(valid_mask, (density.shape[2], density.shape[3]))
        density_loss = compute_density_loss(outputs["density"], density, cell_mask)
        size_loss = compute_size_loss(outputs["size"], targets["log_size"], density)
        losses |= {"density": recipe.density * density_loss, "size": recipe.size * size_loss}
    return losses
