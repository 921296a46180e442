import numpy as np
import pytest
from pydantic import ValidationError

from headcount.model_card import (
    BoxDecoderConfig,
    CountIntervalConfig,
    ModelCard,
    PersistenceDecoderConfig,
)


@pytest.mark.parametrize("decoder", [BoxDecoderConfig(), PersistenceDecoderConfig()])
def test_card_survives_json_round_trip(decoder):
    card = ModelCard(decoder=decoder)
    assert ModelCard.model_validate_json(card.model_dump_json()) == card


@pytest.mark.parametrize("updates", [{"clear": 0.2}, {"dense_threshold": -1}])
def test_update_with_unknown_key_or_invalid_value_is_rejected(updates):
    with pytest.raises(ValidationError, match=next(iter(updates))):
        PersistenceDecoderConfig().with_updates(updates)


def test_low_confidence_detections_widen_count_interval():
    config = CountIntervalConfig(
        error_quantile=2, low_confidence_weight=0.5, low_confidence_threshold=0.5
    )
    narrow_interval, wide_interval = (
        config.compute_count_interval(np.repeat([0.9, score], [40, 10])) for score in (0.9, 0.05)
    )
    assert narrow_interval[1] > 50 and wide_interval[1] == narrow_interval[1] + 10
