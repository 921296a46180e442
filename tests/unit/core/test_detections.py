import numpy as np
import pytest

from headcount.core.detections import Detections

BOXES = np.array([[0.0, 0, 2, 2], [4, 4, 8, 8]])
DETECTIONS = Detections(np.array([[1.0, 1], [6, 6]]), np.array([0.2, 0.9]), BOXES, np.array([7, 8]))


def test_mask_indexes_every_field():
    selected = DETECTIONS[DETECTIONS.scores > 0.5]
    assert len(selected) == 1
    fields = [array.tolist() for array in vars(selected).values()]
    assert fields == [[[6, 6]], [0.9], [[4, 4, 8, 8]], [8]]


def test_concatenation_keeps_only_fields_that_all_parts_have():
    detections = Detections.concatenate([DETECTIONS, Detections.empty()])
    assert detections.boxes.tolist() == BOXES.tolist() and detections.track_ids is None


def test_points_without_boxes_become_squares():
    assert Detections(np.array([[5.0, 6]]), np.ones(1)).get_boxes(2).tolist() == [[3, 4, 7, 8]]


def test_mismatched_lengths_are_rejected():
    with pytest.raises(ValueError, match=r"scores must have shape \(2,\), got \(3,\)"):
        Detections(np.zeros((2, 2)), np.zeros(3))
