"""The density counters' losses, averaged over the crops of a batch."""

import torch
from torch import Tensor

from headcount.learn.data.batch import Targets
from headcount.learn.data.density_targets import CELL_SIZE
from headcount.learn.models.layers import build_cell_grid
from headcount.learn.recipe import LossRecipe


def compute_bayesian_losses(
    outputs: dict[str, Tensor], targets: Targets, recipe: LossRecipe
) -> dict[str, Tensor]:
    """The L1 error of the expected count, which is 1 for each head and 0 for the background."""
    densities = outputs["density"][:, 0]
    centers = CELL_SIZE * build_cell_grid(densities.shape[1], densities.shape[2], densities.device)
    crop_points = torch.split(targets["points"], targets["point_counts"].tolist())
    losses = []
    for density, points, valid_mask, short_side in zip(
        densities, crop_points, targets["valid_mask"], targets["short_sides"], strict=True
    ):
        if not len(points):
            losses.append(density[valid_mask].sum())
            continue
        # The posterior has one value per head and cell, too many to transfer from the loader.
        distances = torch.cdist(points, centers[valid_mask])
        background_distances = recipe.background * short_side - distances.amin(dim=0, keepdim=True)
        logits = -torch.cat([background_distances, distances]).square() / (2 * recipe.sigma**2)
        expected_counts = logits.softmax(dim=0) @ density[valid_mask]
        losses.append(expected_counts[0] + (expected_counts[1:] - 1).abs().sum())
    return {"bayesian": torch.stack(losses).mean()}


def compute_squared_error_losses(
    outputs: dict[str, Tensor], targets: Targets, recipe: LossRecipe
) -> dict[str, Tensor]:
    errors = (outputs["density"][:, 0] - targets["density"]) * targets["valid_mask"]
    return {"squared_error": errors.square().sum(dim=(1, 2)).mean()}


DENSITY_LOSSES = {"bayesian": compute_bayesian_losses, "can": compute_squared_error_losses}
