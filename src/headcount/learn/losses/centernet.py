"""The compact detector's loss: CenterNet's focal loss and an IoU loss near each center."""

import torch
import torch.nn.functional as F
from torch import Tensor

from headcount.learn.data.batch import Targets
from headcount.learn.models.compact_detector import STRIDES, decode_boxes

_LOG_SIZE_TOLERANCE = 0.4  # an estimated box size is penalized only beyond this log ratio
_BOX_LOSS_WEIGHT = 2.0


def compute_centernet_losses(outputs: list[Tensor], targets: Targets) -> dict[str, Tensor]:
    classification_loss = box_loss = outputs[0].new_zeros(())
    crop_weights = targets["crop_weights"][:, None, None]
    for output, stride in zip(outputs, STRIDES, strict=True):
        target, logits = targets[f"stride_{stride}"], output[:, 0]
        heatmap, valid_mask, box_weights, box_indices = target[:, :4].unbind(1)
        is_candidate = box_weights > 0
        labels = _select_positive_cells(logits.detach() + heatmap.log(), box_indices, is_candidate)
        # The penalty for a negative cell decreases toward the center of a Gaussian.
        cell_weights = torch.maximum(labels, (1 - heatmap) ** 4 * valid_mask)
        focal_weights = crop_weights * (logits.sigmoid() - labels).square() * cell_weights
        cross_entropy = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        classification_loss = classification_loss + (focal_weights * cross_entropy).sum()
        box_losses = _compute_box_losses(
            decode_boxes(output, stride).permute(0, 2, 3, 1)[is_candidate],
            target[:, 4:].permute(0, 2, 3, 1)[is_candidate],
            targets["has_box_annotations"][:, None, None].expand_as(is_candidate)[is_candidate],
        )
        box_loss = box_loss + (crop_weights * box_weights)[is_candidate] @ box_losses
    return {"classification": classification_loss, "box": _BOX_LOSS_WEIGHT * box_loss}


def _select_positive_cells(scores: Tensor, box_indices: Tensor, is_candidate: Tensor) -> Tensor:
    """Return 1 at each box's highest-scoring candidate, which tolerates imprecise labels."""
    batch_size = len(box_indices)
    crop_indices = torch.arange(batch_size, device=box_indices.device)[:, None, None]
    box_ids = (box_indices * batch_size + crop_indices)[is_candidate]
    unique_ids, group_indices = torch.unique(box_ids, return_inverse=True)
    candidate_scores = scores[is_candidate]
    max_scores = unique_ids.scatter_reduce(
        0, group_indices, candidate_scores, "amax", include_self=False
    )
    is_positive = candidate_scores == max_scores[group_indices]
    return torch.zeros_like(scores).masked_scatter(is_candidate, is_positive.float())


def _compute_box_losses(boxes: Tensor, targets: Tensor, has_box_annotations: Tensor) -> Tensor:
    """Return the center distance plus 1 - IoU, or plus a hinged size error for point labels."""
    sizes, target_sizes = boxes[:, 2:] - boxes[:, :2], targets[:, 2:] - targets[:, :2]
    center_offsets = (boxes[:, :2] + boxes[:, 2:] - targets[:, :2] - targets[:, 2:]) / 2
    top_left = torch.maximum(boxes[:, :2], targets[:, :2])
    bottom_right = torch.minimum(boxes[:, 2:], targets[:, 2:])
    intersection = (bottom_right - top_left).clamp(min=0).prod(dim=1)
    iou = intersection / (sizes.prod(dim=1) + target_sizes.prod(dim=1) - intersection)
    log_size_errors = (sizes / target_sizes).clamp(min=1e-3).log().abs()
    size_losses = (log_size_errors - _LOG_SIZE_TOLERANCE).clamp(min=0).mean(dim=1)
    center_losses = (center_offsets.abs() / target_sizes).mean(dim=1)
    return center_losses + torch.where(has_box_annotations, 1 - iou, size_losses)
