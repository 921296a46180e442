from dataclasses import replace

import numpy as np
import pytest

from headcount.analytics.corrections import Corrections, apply_corrections
from headcount.analytics.zones import Zones
from headcount.errors import UsageError
from test_support.views import make_people

PEOPLE = make_people([(10, 10), (30, 10), (80, 10)], (100, 50), count_range=(2, 4))


def test_points_are_added_moved_and_removed():
    corrections = Corrections(added=[(5, 40)], removed=[0], moved={2: (70, 20), 0: (1, 1)})
    corrected_people = apply_corrections(PEOPLE, corrections)
    assert corrected_people.points.tolist() == [[5, 40], [30, 10], [70, 20]]
    assert corrected_people.scores.tolist() == [1, 0.9, 0.9]
    assert PEOPLE.points[2].tolist() == [80, 10]


def test_boxes_follow_their_points():
    people = replace(PEOPLE, boxes=np.hstack([PEOPLE.points - 3, PEOPLE.points + 3]))
    corrected_people = apply_corrections(people, Corrections(added=[(5, 40)], moved={1: (50, 30)}))
    assert np.allclose(
        corrected_people.boxes,
        np.hstack([corrected_people.points - 3, corrected_people.points + 3]),
    )


def test_range_widens_to_contain_the_corrected_count():
    assert apply_corrections(PEOPLE, Corrections(added=[(1, 1)] * 3)).count_range == (2, 6)


def test_zones_are_counted_again():
    zone = {"name": "Left", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], "area_m2": 2}
    corrected_people = apply_corrections(
        PEOPLE, Corrections(moved={2: (40, 10)}), Zones(zones=[zone])
    )
    assert (corrected_people.zones, corrected_people.people_per_m2) == ({"Left": 3}, {"Left": 1.5})


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"removed": [3]}, "index must be < 3, got 3"), ({"added": [(101, 5)]}, "inside the 100x50")],
)
def test_invalid_correction_is_refused(fields, message):
    with pytest.raises(UsageError, match=message):
        apply_corrections(PEOPLE, Corrections(**fields))
