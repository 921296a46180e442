"""Optimizers. Every update uses fused, foreach or batched kernels."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from headcount.learn.recipe import ScheduleRecipe

_SGD_MOMENTUM = 0.9
_SGD_BIAS_LR_MULTIPLIER = 2  # as in MPSN
_MUON_MIN_CHANNELS = 16  # excludes depthwise filters and output layers
_MUON_MOMENTUM = 0.95
_ADAMW_UPDATE_RMS = 0.2  # Muon's update is scaled to this, so that one learning rate suits both
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5


def build_optimizer(network: nn.Module, schedule: ScheduleRecipe) -> torch.optim.Optimizer:
    is_sgd = schedule.optimizer == "sgd"
    decay_params: list[Tensor] = []
    no_decay_params: list[Tensor] = []
    for name, parameter in network.named_parameters():
        is_exempt = name.endswith("bias") if is_sgd else parameter.ndim <= 1
        (no_decay_params if is_exempt else decay_params).append(parameter)
    bias_multiplier = _SGD_BIAS_LR_MULTIPLIER if is_sgd else 1
    groups: list[dict[str, Any]] = [
        {"params": decay_params, "weight_decay": schedule.weight_decay, "lr_multiplier": 1},
        {"params": no_decay_params, "weight_decay": 0, "lr_multiplier": bias_multiplier},
    ]
    if is_sgd:
        return torch.optim.SGD(groups, schedule.learning_rate, _SGD_MOMENTUM, foreach=True)
    optimizer_classes = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}
    return optimizer_classes[schedule.optimizer](groups, schedule.learning_rate, fused=True)


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for weight matrices, and AdamW for the other parameters.

    PyTorch's and timm's implementations compute in bfloat16, which most CPUs only emulate.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if weights := [
                param for param in group["params"] if param.grad is not None and _is_matrix(param)
            ]:
                self._update_matrices(weights, group["lr"], group["weight_decay"])
        super().step()

    def _update_matrices(
        self, weights: list[nn.Parameter], learning_rate: float, weight_decay: float
    ) -> None:
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        for weight in weights:
            weight.grad = None  # AdamW skips a parameter without a gradient
            if not (state := self.state[weight]):  # AdamW cannot restore a state without "step"
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MUON_MOMENTUM)
        updates = torch._foreach_lerp(gradients, momenta, _MUON_MOMENTUM)  # Nesterov
        matrices = [_view_as_matrix(update) for update in updates]
        # A GPU is limited by kernel launches, so larger batches are worth their padding.
        orthogonalize_matrices(matrices, allow_padding=weights[0].is_cuda)
        scales = [
            learning_rate * _ADAMW_UPDATE_RMS * max(matrix.shape) ** 0.5 for matrix in matrices
        ]
        torch._foreach_mul_(updates, scales)
        parameters: list[Tensor] = [*weights]
        torch._foreach_mul_(parameters, 1 - learning_rate * weight_decay)
        torch._foreach_sub_(parameters, updates)


def orthogonalize_matrices(matrices: Sequence[Tensor], allow_padding: bool = False) -> None:
    """Move each matrix's singular values near 1 in place, keeping its singular vectors.

    Matrices of one shape are processed as one batch. With `allow_padding`, so are those with a
    similar short side; zero padding does not change the result.
    """
    buckets: dict[Hashable, list[Tensor]] = defaultdict(list)
    for matrix in matrices:
        wide_matrix = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
        buckets[(len(wide_matrix) - 1).bit_length() if allow_padding else wide_matrix.shape].append(
            wide_matrix
        )
    for bucket in buckets.values():
        row_count, column_count = (max(matrix.shape[axis] for matrix in bucket) for axis in (0, 1))
        batch = bucket[0].new_zeros(len(bucket), row_count, column_count)
        views = [
            batch[index, : bucket_matrix.shape[0], : bucket_matrix.shape[1]]
            for index, bucket_matrix in enumerate(bucket)
        ]
        torch._foreach_copy_(views, bucket)
        batch.copy_(_run_newton_schulz(batch))
        torch._foreach_copy_(bucket, views)


def _run_newton_schulz(batch: Tensor) -> Tensor:
    """`batch` is (N, rows, columns), with rows <= columns."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    batch = batch / (torch.linalg.matrix_norm(batch, keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = batch @ batch.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        batch = torch.baddbmm(batch, polynomial, batch, beta=linear)
    return batch


def _view_as_matrix(tensor: Tensor) -> Tensor:
    """Flatten in memory order, without a copy: orthogonalization commutes with column order."""
    if not tensor.is_contiguous() and tensor.ndim == 4:
        tensor = tensor.permute(0, 2, 3, 1)  # channels_last
    return tensor.view(len(tensor), -1)


def _is_matrix(parameter: Tensor) -> bool:
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= _MUON_MIN_CHANNELS
