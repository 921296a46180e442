"""The loss of each detector architecture."""

from headcount.learn.losses.anchor import compute_anchor_losses
from headcount.learn.losses.centernet import compute_centernet_losses
from headcount.learn.losses.detr import compute_detr_losses

DETECTION_LOSSES = {
    "detector": compute_centernet_losses,
    "mpsn": compute_anchor_losses,
    "detr": compute_detr_losses,
}
