"""The public result of merging several views of one crowd."""

from dataclasses import dataclass

from headcount.core.array_types import ImageArray, Points
from headcount.core.results import People
from headcount.errors import HeadcountError


@dataclass(frozen=True, eq=False)
class CountedView:
    """One photo or video frame of a mosaic.

    Attributes:
        name: The input's name; a frame adds its time, as in `pan.mp4#t=1.50`.
        people: Everyone in this view, in its own pixels.
        counted_people: Those of `people` who are in the total.
    """

    name: str
    people: People
    counted_people: People


@dataclass(frozen=True, eq=False, repr=False)
class MergedCount:
    """The people in a mosaic of overlapping views, each once. `len` is the total.

    Attributes:
        people: In pixels of `image`.
        image: The RGB mosaic, with nothing drawn on it.
        seams: The closed outline, (K, 2), of each region that one view counts.
        views: The views that were counted.
        unaligned: The names of the photos and video spans that are not in the total.
        errors: The error of each input that could not be read in full, by name.
        is_planar: Whether `image` is a perspective view. A wide pan is projected on a sphere.
    """

    people: People
    image: ImageArray
    seams: list[Points]
    views: list[CountedView]
    unaligned: list[str]
    errors: dict[str, HeadcountError]
    is_planar: bool

    def __len__(self) -> int:
        return len(self.people)

    def as_json(self) -> dict[str, object]:
        """Return the fields of the last line of `headcount count --merge --format jsonl`."""
        return {
            "merged": True,
            **self.people.as_json(),
            "views": [
                {"source": view.name, "count": len(view.counted_people)} for view in self.views
            ],
            "unaligned": self.unaligned,
            "unreadable": list(self.errors),
        }

    def __repr__(self) -> str:
        return (
            f"<MergedCount: {len(self)} in {len(self.views)} views, "
            f"{len(self.unaligned)} unaligned, {len(self.errors)} unreadable>"
        )
