"""DETR's set prediction loss, from `transformers`, summed over the decoder layers."""

import torch
from torch import Tensor

from headcount.learn.data.batch import Targets
from headcount.learn.models.reference.detr import get_detr_config


def compute_detr_losses(outputs: list[Tensor], targets: Targets) -> dict[str, Tensor]:
    config, (class_logits, boxes, _) = get_detr_config(), outputs
    from transformers.loss.loss_for_object_detection import ForObjectDetectionLoss

    labels = [
        {"class_labels": torch.zeros_like(crop_boxes[:, 0], dtype=torch.long), "boxes": crop_boxes}
        for crop_boxes in torch.split(targets["boxes"], targets["box_counts"].tolist())
    ]
    loss, _, _ = ForObjectDetectionLoss(
        class_logits[-1], labels, boxes.device, boxes[-1], config, class_logits, boxes
    )
    return {"set_prediction": loss}
