import numpy as np
import pytest

from headcount.core.array_types import ImageSize
from headcount.core.detections import Detections
from headcount.inference.decoders.persistence import ModeCandidates, PersistenceDecoder
from headcount.model_card import ModelCard, PersistenceDecoderConfig


def count_selected(confident_count, sparse_threshold):
    scores = np.array([0.9] * confident_count + [0.3])
    zeros = np.zeros(len(scores), np.float32)
    modes = Detections(np.zeros((len(scores), 2)), scores)
    candidates = ModeCandidates(modes, ImageSize(8, 8), zeros, zeros, zeros, zeros > 0)
    config = PersistenceDecoderConfig(dense_threshold=0.18, sparse_threshold=sparse_threshold)
    return len(PersistenceDecoder(ModelCard(decoder=config)).select(candidates).detections)


@pytest.mark.parametrize(("sparse_threshold", "expected"), [(0.6, [0, 2, 11]), (None, [1, 3, 11])])
def test_sparse_threshold_rejects_low_scores_outside_crowds(sparse_threshold, expected):
    assert [count_selected(count, sparse_threshold) for count in (0, 2, 10)] == expected
