import numpy as np
import pytest
import torch

from headcount.learn.data.anchor_targets import build_anchor_targets
from headcount.learn.losses.anchor import compute_anchor_losses
from test_support.networks import ANCHOR_IMAGE_SHAPE, ANCHORS_32_PX, make_box_labels


@pytest.mark.parametrize(
    ("anchor_indices", "expected_box_loss"),
    [([], 0), ([45], 1 - 1 / 18), ([45, 50, 55], 1 - 1 / 18)],
)
def test_box_loss_is_the_mean_over_the_positives(anchor_indices, expected_box_loss):
    class_logits, offsets = torch.zeros(1, 10, 20, 1, 2), torch.zeros(1, 10, 20, 1, 4)
    offsets[..., 0] = 1
    labels = [make_box_labels(ANCHORS_32_PX[anchor_indices])]
    targets = build_anchor_targets(labels, ANCHOR_IMAGE_SHAPE, (32,), np.random.default_rng(0))
    losses = compute_anchor_losses([class_logits, offsets], targets)
    assert losses["classification"].item() == pytest.approx(np.log(2))
    assert losses["box"].item() == pytest.approx(expected_box_loss)
