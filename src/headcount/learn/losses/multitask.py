"""The losses of the multitask network. Shapes are static and no value is read from the device."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from headcount.learn.data.mosaic.label_table import BOX_WEIGHT, CENTER_X, CENTER_Y, HEIGHT, WIDTH
from headcount.learn.data.mosaic.target_maps import (
    DENSITY_STRIDE,
    LIKELIHOOD_STRIDE,
    MIN_SIGMA,
    SIGMA,
    SIGMA_PER_HEAD_SIZE,
)
from headcount.learn.models.multitask import MAX_LOG_OUTPUT

_PIXELS_PER_LOSS_UNIT = 25_000  # a fixed normalizer; about one weighted head
_REFERENCE_SIGMA, _SIGMA_EXPONENT = 2.5, -1.5
_MAX_HEAD_SIZE = 400.0
_DUPLICATE_MODE_MAX_TARGET = 0.3  # above it, a second local maximum has too little persistence
_MODE_PRIORITY = 100.0  # exceeds the range of the logits
_COUNT_BLOCK_SIZE = 8  # in cells of the density


class _AssignedHeads(NamedTuple):
    """For each cell (N, h, w), the head that it is assigned to."""

    indices: Tensor  # 0 for the background
    dx: Tensor  # from the cell's center to the head's, in pixels
    dy: Tensor
    sigma: Tensor
    squared_distance: Tensor  # in sigmas
    gaussian: Tensor  # 1 at the head's center and 0 in the background


def compute_multitask_losses(
    outputs: dict[str, Tensor], targets: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Return the unweighted terms. `targets` has the fields of `CropTargets`."""
    logits, box, weights = outputs["likelihood"][:, 0], outputs["box"], targets["loss_weights"]
    heads, head_indices = targets["heads"], targets["head_indices"].long()
    assigned_heads = _assign_heads(heads, head_indices, LIKELIHOOD_STRIDE)
    cell_losses = F.binary_cross_entropy_with_logits(
        logits, assigned_heads.gaussian, reduction="none"
    )
    sums = {
        "bce": (cell_losses * _upsample(weights * _compute_size_weights(box))).sum(),
        "mode": _compute_mode_loss(logits, assigned_heads, heads.shape[1], _upsample(weights)),
        "density": _compute_density_loss(outputs["density"][:, 0], targets["density"], weights),
        "size": _compute_box_loss(box, heads, head_indices[:, ::2, ::2], weights),
    }
    normalizer = logits.numel() * LIKELIHOOD_STRIDE**2 / _PIXELS_PER_LOSS_UNIT
    return {name: total / normalizer for name, total in sums.items()}


def _gather(values: Tensor, indices: Tensor) -> Tensor:
    """Look up the per-head `values` (N, K) at `indices` (N, h, w)."""
    return values.gather(1, indices.flatten(1)).view_as(indices)


def _upsample(cells: Tensor) -> Tensor:
    """Repeat (N, h, w) from the density's stride to the likelihood's."""
    count, height, width = cells.shape
    repeated_cells = cells[:, :, None, :, None].expand(count, height, 2, width, 2)
    return repeated_cells.reshape(count, 2 * height, 2 * width)


def _assign_heads(heads: Tensor, indices: Tensor, stride: int) -> _AssignedHeads:
    cell_centers = (torch.arange(indices.shape[1], device=indices.device) + 0.5) * stride
    dx = _gather(heads[..., CENTER_X], indices) - cell_centers
    dy = _gather(heads[..., CENTER_Y], indices) - cell_centers[:, None]
    sigma = _gather(heads[..., SIGMA], indices)
    squared_distance = (dx.square() + dy.square()) / sigma.square()
    gaussian = torch.exp(-squared_distance / 2) * (indices > 0)
    return _AssignedHeads(indices, dx, dy, sigma, squared_distance, gaussian)


def _compute_size_weights(box: Tensor) -> Tensor:
    """Balance large and small heads. The predicted size, unlike the label's, adds no bias."""
    head_sizes = box[:, 2:].detach().mean(1).exp().clamp(max=_MAX_HEAD_SIZE)
    sigma = (MIN_SIGMA**2 + (SIGMA_PER_HEAD_SIZE * head_sizes).square()).sqrt()
    return (sigma / _REFERENCE_SIGMA) ** _SIGMA_EXPONENT


def _compute_mode_loss(
    logits: Tensor, assigned_heads: _AssignedHeads, head_count: int, weights: Tensor
) -> Tensor:
    """Raise one mode per head and lower the others, as the persistence loss does.

    The persistence loss needs a merge tree, which is computed on the host. This takes local maxima
    for modes, so it stays on the device. A head without one gets the cell nearest its center.
    """
    values, is_assigned = logits.detach(), assigned_heads.indices > 0
    is_mode = values >= F.max_pool2d(values[:, None], 3, stride=1, padding=1)[:, 0]
    priority = is_mode * (_MODE_PRIORITY + values) - assigned_heads.squared_distance / 2
    # Background cells are spread over the slots, since atomic updates of one slot serialize.
    cell_slots = torch.arange(values[0].numel(), device=values.device) % head_count
    slots = torch.where(is_assigned.flatten(1), assigned_heads.indices.flatten(1), cell_slots)
    priority = torch.where(is_assigned, priority, -_MODE_PRIORITY)
    best_priority = priority.new_full((len(values), head_count), -_MODE_PRIORITY)
    best_priority = best_priority.scatter_reduce(1, slots, priority.flatten(1), "amax")
    is_positive = is_assigned & (priority >= _gather(best_priority, assigned_heads.indices) - 1e-4)
    is_negative = is_mode & ~is_positive & (assigned_heads.gaussian < _DUPLICATE_MODE_MAX_TARGET)
    losses = is_positive * F.softplus(-logits) + is_negative * F.softplus(logits)
    return (losses * weights).sum()


def _compute_density_loss(log_density: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The Poisson deviance per cell, which is unbiased, plus the count error per block and crop."""
    density = log_density.clamp(max=MAX_LOG_OUTPUT).exp()
    deviance = density - target + torch.xlogy(target, target) - target * log_density
    error = (density - target) * weights
    block_errors = F.avg_pool2d(error[:, None], _COUNT_BLOCK_SIZE) * _COUNT_BLOCK_SIZE**2
    count_error = block_errors.abs().sum() + error.sum((1, 2)).abs().sum()
    return (deviance * weights).sum() + count_error / 2


def _compute_box_loss(box: Tensor, heads: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """The L1 loss near each head's center, with cell weights that sum to about 1 per head."""
    assigned_heads = _assign_heads(heads, indices, DENSITY_STRIDE)
    width, height = _gather(heads[..., WIDTH], indices), _gather(heads[..., HEIGHT], indices)
    offset_errors = (box[:, 0] - assigned_heads.dx / width).abs() + (
        box[:, 1] - assigned_heads.dy / height
    ).abs()
    size_errors = (box[:, 2] - width.log()).abs() + (box[:, 3] - height.log()).abs()
    errors = offset_errors + size_errors * _gather(heads[..., BOX_WEIGHT], indices)
    gaussian_area = 2 * torch.pi * (assigned_heads.sigma / DENSITY_STRIDE).square()
    return (errors * weights * assigned_heads.gaussian / gaussian_area).sum()
