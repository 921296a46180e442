import numpy as np
import torch

from headcount.core.box_ops import compute_box_iou
from headcount.learn.data.anchor_targets import encode_boxes, sample_anchors
from test_support.networks import ANCHORS_32_PX, build_mpsn, make_box_labels


def sample_for_boxes(boxes):
    return sample_anchors(ANCHORS_32_PX, make_box_labels(boxes), np.random.default_rng(0))


def test_at_most_16_positives_are_matched_to_their_highest_iou_box():
    boxes = ANCHORS_32_PX[::3] + 1
    positives, box_indices, negatives = sample_for_boxes(boxes)
    assert len(positives) == 16 and len(negatives) <= 16
    assert (compute_box_iou(ANCHORS_32_PX[positives], boxes).argmax(axis=1) == box_indices).all()


def test_low_iou_box_gets_an_anchor_and_disjoint_box_gets_none():
    positives, box_indices, negatives = sample_for_boxes([(66, 66, 78, 80), (400, 400, 420, 420)])
    assert 0 < len(positives) <= 4 and not box_indices.any()
    assert len(positives) + len(negatives) == 32


def test_empty_image_gives_32_negatives_inside_the_image():
    positives, box_indices, negatives = sample_for_boxes([])
    assert (len(positives), len(box_indices), len(negatives)) == (0, 0, 32)
    assert ANCHORS_32_PX[negatives].min() >= 0


def test_encoded_offsets_decode_to_the_same_boxes():
    boxes = ANCHORS_32_PX + np.random.default_rng(0).uniform(-9, 9, ANCHORS_32_PX.shape)
    offsets = torch.tensor(encode_boxes(boxes, ANCHORS_32_PX)).reshape(1, 10, 20, 1, 4)
    outputs = build_mpsn(anchors=(32,)).decode_outputs([offsets[..., :2], offsets])
    assert np.allclose(outputs["boxes"][0], boxes)
