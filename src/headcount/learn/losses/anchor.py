"""MPSN's anchor loss (Eq. 8)."""

import torch.nn.functional as F
from torch import Tensor

from headcount.learn.data.anchor_targets import IGNORE_LABEL
from headcount.learn.data.batch import Targets

_SMOOTH_L1_BETA = 1 / 9


def compute_anchor_losses(outputs: list[Tensor], targets: Targets) -> dict[str, Tensor]:
    """The mean cross-entropy of the sampled anchors, and the mean smooth L1 of the positives.

    Dividing the box loss by all 32 sampled anchors instead would underweight it in sparse images.
    """
    class_logits, offsets = (output.flatten(1, 3) for output in outputs)
    classes = targets["classes"]
    sampled_counts = (classes != IGNORE_LABEL).sum(dim=1).clamp(min=1)
    is_positive = classes == 1
    positive_counts = is_positive.sum(dim=1).clamp(min=1)
    class_losses = F.cross_entropy(
        class_logits.transpose(1, 2), classes, ignore_index=IGNORE_LABEL, reduction="none"
    )
    box_losses = F.smooth_l1_loss(
        offsets, targets["offsets"], reduction="none", beta=_SMOOTH_L1_BETA
    ).sum(dim=2)
    return {
        "classification": (class_losses.sum(dim=1) / sampled_counts).mean(),
        "box": ((box_losses * is_positive).sum(dim=1) / positive_counts).mean(),
    }
