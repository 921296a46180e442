"""Subsets of a result, for when the model's own candidates are no longer at hand."""

import math
from collections.abc import Iterable
from dataclasses import replace

from headcount.analytics.zones import Zones
from headcount.core.array_types import BoolArray
from headcount.core.results import People


def select_people(people: People, is_selected: BoolArray) -> People:
    return People(
        people.points[is_selected],
        people.scores[is_selected],
        people.width,
        people.height,
        combine_count_ranges([(people, int(is_selected.sum()))]),
        boxes=None if people.boxes is None else people.boxes[is_selected],
        warning=people.warning,
    )


def apply_zones(people: People, zones: Zones) -> People:
    """Keep the people that `zones` counts, and add each zone's count and density."""
    normalized_points = people.points / (people.width, people.height)
    is_counted = zones.compute_count_mask(normalized_points)
    zone_counts = zones.count_per_zone(normalized_points[is_counted])
    return replace(
        select_people(people, is_counted),
        zones=zone_counts,
        people_per_m2=zones.compute_densities(zone_counts),
    )


def combine_count_ranges(parts: Iterable[tuple[People, int]]) -> tuple[int, int] | None:
    """Return the range of a sum. Each part is a result, with how many of its people are summed.

    A part contributes its range in proportion. The bounds add up, because a model errs in the
    same direction on views of the same crowd.
    """
    low = high = 0.0
    for people, selected_count in parts:
        if people.count_range is None:
            return None
        fraction = selected_count / len(people) if len(people) else 1
        low += fraction * people.count_range[0]
        high += fraction * people.count_range[1]
    return math.floor(low), math.ceil(high)
