"""The array container that decoders, the tracker and metrics exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Boxes, Points, Scores
from headcount.core.box_ops import compute_box_centers


@dataclass(frozen=True, eq=False)
class Detections:
    """K detections as parallel arrays. Index with a boolean mask, an index array or a slice.

    Attributes:
        points: Head centers, (K, 2) as x, y.
        scores: (K,).
        boxes: (K, 4) as x1, y1, x2, y2; None if the model outputs only points.
        track_ids: (K,); None before tracking.
    """

    points: Points
    scores: Scores
    boxes: Boxes | None = None
    track_ids: NDArray[np.int64] | None = None

    def __post_init__(self) -> None:
        count = len(self.points)
        expected_shapes = (count, 2), (count,), (count, 4), (count,)
        for (name, array), expected in zip(vars(self).items(), expected_shapes, strict=True):
            if array is not None and array.shape != expected:
                raise ValueError(f"{name} must have shape {expected}, got {array.shape}")

    @classmethod
    def empty(cls) -> "Detections":
        return cls.from_boxes(np.empty((0, 4)), np.empty(0))

    @classmethod
    def from_boxes(cls, boxes: Boxes, scores: Scores) -> "Detections":
        return cls(compute_box_centers(boxes), scores, boxes)

    @classmethod
    def concatenate(cls, parts: Sequence["Detections"]) -> "Detections":
        """Join one or more instances. An optional field is kept only if every part has it."""
        columns: list[Any] = [
            None if any(array is None for array in arrays) else np.concatenate(arrays)
            for arrays in zip(*(vars(part).values() for part in parts), strict=True)
        ]
        return cls(*columns)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Detections":
        columns: list[Any] = [
            None if array is None else array[index] for array in vars(self).values()
        ]
        return Detections(*columns)

    def sort_by_score(self) -> "Detections":
        """Return a copy in descending score order. The sort is stable."""
        return self[np.argsort(-self.scores, kind="stable")]

    def get_boxes(self, point_half_size: float = 0) -> Boxes:
        """Return `boxes`, or without them a square of `point_half_size` around each point."""
        if self.boxes is not None:
            return self.boxes
        return np.hstack([self.points - point_half_size, self.points + point_half_size])
