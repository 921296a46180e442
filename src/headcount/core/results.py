"""The public result of counting one image."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Boxes, Points, Scores
from headcount.core.detections import Detections

if TYPE_CHECKING:
    import pandas
    import supervision


@dataclass(frozen=True, eq=False, repr=False)
class People:
    """The heads in one image, in pixels of the upright original. `len` is the count.

    Attributes:
        points: One point per head, (K, 2) as x, y, in descending score order.
        scores: The confidence of each head, (K,) in 0..1.
        width: The image's width.
        height: The image's height.
        count_range: The interval that held the true count for 90% of the model's validation
            images, scaled to this count and its scores. None if there is a `warning`.
        boxes: Each head's box, (K, 4) as x1, y1, x2, y2; None from a model without boxes.
        zones: The count of each zone, by name.
        warning: Why the image is outside the model's range, so that the count may be far too low.
        track_ids: From `watch`, each head's track, (K,); None from `count`.
        people_per_m2: The density of each zone that has an `area_m2`, by name.
    """

    points: Points
    scores: Scores
    width: int
    height: int
    count_range: tuple[int, int] | None
    boxes: Boxes | None = None
    zones: dict[str, int] = field(default_factory=dict)
    warning: str | None = None
    track_ids: NDArray[np.int64] | None = None
    people_per_m2: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points)

    def as_json(self) -> dict[str, object]:
        """Return the fields of a line of `headcount count --format jsonl`."""
        densities = {name: round(value, 3) for name, value in self.people_per_m2.items()}
        return {
            "width": self.width,
            "height": self.height,
            "count": len(self),
            "count_range": self.count_range and [*self.count_range],
            "points": self.points.round(2).tolist(),
            "scores": self.scores.round(3).tolist(),
            **({} if self.boxes is None else {"boxes": self.boxes.round(2).tolist()}),
            **({} if self.track_ids is None else {"track_ids": self.track_ids.tolist()}),
            **({"zones": self.zones} if self.zones else {}),
            **({"people_per_m2": densities} if densities else {}),
            **({"warning": self.warning} if self.warning else {}),
        }

    def to_dataframe(self) -> "pandas.DataFrame":
        """Return a row per head: `x`, `y`, `score`, and any `x1`, `y1`, `x2`, `y2`, `track_id`."""
        import pandas

        columns = {"x": self.points[:, 0], "y": self.points[:, 1], "score": self.scores}
        if self.boxes is not None:
            columns |= zip(("x1", "y1", "x2", "y2"), self.boxes.T, strict=True)
        track_column = {} if self.track_ids is None else {"track_id": self.track_ids}
        return pandas.DataFrame({**columns, **track_column})

    def to_supervision(self, side: float = 12) -> "supervision.Detections":
        """Return detections of the class `head`. A point becomes a square of `side` pixels."""
        import supervision

        boxes = Detections(self.points, self.scores, self.boxes).get_boxes(side / 2)
        return supervision.Detections(
            xyxy=boxes.astype(np.float32),
            confidence=self.scores.astype(np.float32),
            class_id=np.zeros(len(self), int),
            tracker_id=self.track_ids,
            data={"class_name": np.full(len(self), "head")},
        )

    def __repr__(self) -> str:
        detail = "{} to {}".format(*self.count_range) if self.count_range else self.warning
        return f"<People: {len(self)} ({detail}) in {self.width}x{self.height}>"
