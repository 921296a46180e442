import numpy as np
import pytest
from pydantic import BaseModel

from headcount.inference.loading import load_predictor
from headcount.model_card import ModelCard, migrate_card

GRID = {"multiple": 32, "stride": 2, "tile": 1280, "margin": 64}
FRAMING = {"multiple": 32, "short_side": [432, 720], "long_side": 2560}
PHOTO_CARD = {"format": 1, "recipe": {}, "grid": GRID, "decoding": {"method": "persistence"}}
OLD_CARDS = [
    PHOTO_CARD,
    PHOTO_CARD | {"decoding": {"method": "persistence", "scale": {"zoom": 2, "width": 20}}},
    PHOTO_CARD | {"decoding": {"method": "threshold", "framing": FRAMING}},
    PHOTO_CARD | {"decoding": {"method": "density"}},
    {"format": 2, "task": "boxes", "recipe": {}, "framing": FRAMING, "motion": "dis"},
]
# Absent from some old cards, where their defaults mean "not set" or do not affect results.
OPTIONAL_KEYS = {
    "fisheye",
    *("description", "steps", "minutes", "scores", "motion", "object_scale"),
    *("short_side_range", "max_long_side", "likelihood_stride", "tile_size", "tile_margin"),
}


def find_defaulted_keys(section):
    keys = set(type(section).model_fields) - section.model_fields_set
    subsections = [value for _, value in section if isinstance(value, BaseModel)]
    return keys.union(*map(find_defaulted_keys, subsections))


def load_card(fields):
    return ModelCard.model_validate(migrate_card(fields))


@pytest.mark.parametrize("fields", OLD_CARDS)
def test_migrated_card_does_not_depend_on_schema_defaults(fields):
    assert find_defaulted_keys(load_card(fields)) <= OPTIONAL_KEYS


@pytest.mark.parametrize("fields", OLD_CARDS)
def test_migration_is_idempotent(fields):
    card = load_card(fields)
    assert load_card(card.model_dump(mode="json")) == card


def test_unknown_keys_of_old_formats_stay_ignored():
    assert load_card(PHOTO_CARD | {"note": 1, "grid": GRID | {"note": 1}}) == load_card(PHOTO_CARD)


def test_format_1_keeps_its_count_interval():
    card = load_card(PHOTO_CARD | {"count_range": {"spread": 1}})
    assert card.count_interval.compute_count_interval(np.ones(17))[1] == 17 + round(18**0.85)


def test_format_3_takes_low_confidence_threshold_from_decoder():
    count_range = {"spread": 1, "power": 1, "per_faint": 1}
    card = load_card(PHOTO_CARD | {"format": 3, "count_range": count_range})
    assert card.count_interval.compute_count_interval(np.array([0.9, 0.3, 0.1])) == (0, 3 + 4 + 1)


def test_bundled_photo_model_widens_interval_for_low_confidence_detections():
    config = load_predictor().card.count_interval
    narrow_interval, wide_interval = (
        config.compute_count_interval(np.repeat([0.9, score], [80, 20])) for score in (0.9, 0.05)
    )
    assert wide_interval[0] < narrow_interval[0] < 100 < narrow_interval[1] < wide_interval[1]
