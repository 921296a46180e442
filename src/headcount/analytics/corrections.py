"""A person's edits to the points that a model found."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from headcount.analytics.selection import apply_zones
from headcount.analytics.zones import Zones
from headcount.core.array_types import Points
from headcount.core.box_ops import compute_box_sizes
from headcount.core.results import People
from headcount.errors import UsageError


class Corrections(BaseModel):
    """Indices refer to the uncorrected `People.points`, and coordinates are pixels."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    added: tuple[tuple[float, float], ...] = ()
    removed: frozenset[NonNegativeInt] = frozenset()
    moved: dict[NonNegativeInt, tuple[float, float]] = Field(default={})

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.moved)

    @property
    def added_points(self) -> Points:
        return np.reshape(np.array(self.added, float), (-1, 2))

    @property
    def effective_moves(self) -> dict[int, tuple[float, float]]:
        """The moves of points that were not also removed."""
        return {index: point for index, point in self.moved.items() if index not in self.removed}


def apply_corrections(
    people: People, corrections: Corrections, zones: Zones | None = None
) -> People:
    """Return the corrected result. Added points come first, with a score of 1.

    `count_range` stays the model's, widened if necessary to contain the corrected count.
    """
    _validate_corrections(people, corrections)
    points, added_points = people.points.copy(), corrections.added_points
    for index, point in corrections.moved.items():
        points[index] = point
    is_kept = ~np.isin(np.arange(len(people)), list(corrections.removed))
    boxes = None
    if people.boxes is not None:
        moved_boxes = people.boxes + np.tile(points - people.points, 2)
        box_sizes = compute_box_sizes(people.boxes)
        half_size = (
            np.median(box_sizes) / 2 if len(people) else max(people.width, people.height) / 100
        )
        boxes = np.vstack(
            [np.hstack([added_points - half_size, added_points + half_size]), moved_boxes[is_kept]]
        )
    points = np.vstack([added_points, points[is_kept]])
    scores = np.concatenate([np.ones(len(added_points)), people.scores[is_kept]])
    corrected_people = replace(people, points=points, scores=scores, boxes=boxes)
    corrected_people = apply_zones(corrected_people, zones or Zones())
    if people.count_range is None:
        return corrected_people
    low, high = people.count_range
    return replace(
        corrected_people,
        count_range=(min(low, len(corrected_people)), max(high, len(corrected_people))),
    )


def _validate_corrections(people: People, corrections: Corrections) -> None:
    max_index = max([*corrections.removed, *corrections.moved], default=-1)
    if max_index >= len(people):
        raise UsageError(f"a corrected point's index must be < {len(people)}, got {max_index}")
    for x, y in (*corrections.added, *corrections.moved.values()):
        if not (0 <= x <= people.width and 0 <= y <= people.height):
            raise UsageError(
                f"a corrected point must be inside the {people.width}x{people.height} image, "
                f"got ({x:g}, {y:g})"
            )
