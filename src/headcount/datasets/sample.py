"""`Sample` and `Dataset`, the types that every dataset reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headcount.core.array_types import Boxes
from headcount.core.box_ops import compute_box_centers
from headcount.errors import DatasetError
from headcount.media.file_discovery import get_natural_sort_key
from headcount.media.image.reader import read_image_size

ALL_SPLIT = "all"  # the only split of a dataset that defines none


@dataclass(frozen=True, eq=False)
class Sample:
    """The ground truth of one image, in pixel coordinates after EXIF orientation.

    Attributes:
        name: The image's ID in a predictions file.
        image_path: None if the labels are distributed without images.
        points: One point per head, (K, 2) as x, y.
        boxes: Head boxes, (K, 4) as x1, y1, x2, y2; None for point annotations.
        ignore_boxes: Regions (M, 4) that count as neither head nor background.
        sigmas: Small and large matching radius per head, (K, 2), if the benchmark defines them.
        previous_image_path: The preceding frame, if the image is part of a sequence.
        area_levels: NWPU-Crowd's box area class per head, (K,) from 0 to 5.
        categories: The benchmark's image categories, for per-category metrics.
        is_labeled: False if the benchmark withholds the labels.
    """

    name: str
    image_path: Path | None
    points: NDArray[np.float64]
    boxes: Boxes | None = None
    ignore_boxes: Boxes = field(default_factory=lambda: np.empty((0, 4)))
    sigmas: NDArray[np.float64] | None = None
    previous_image_path: Path | None = None
    area_levels: NDArray[np.intp] | None = None
    categories: tuple[str, ...] = ()
    is_labeled: bool = True

    @classmethod
    def from_boxes(cls, image_path: Path, boxes: ArrayLike, ignore_boxes: ArrayLike = ()) -> Self:
        """Create a sample whose points are the centers of `boxes`."""
        head_boxes = sort_box_corners(boxes)
        points = compute_box_centers(head_boxes)
        return cls(image_path.stem, image_path, points, head_boxes, sort_box_corners(ignore_boxes))

    def require_image_path(self) -> Path:
        """Return `image_path`, or raise `DatasetError` if it is None."""
        if self.image_path is None:
            raise DatasetError(
                f"sample {self.name} has no image file; labels without images can only be "
                "evaluated with --predictions"
            )
        return self.image_path

    @cached_property
    def image_size(self) -> tuple[int, int]:
        """The width and height after EXIF orientation, read on first access."""
        return read_image_size(self.require_image_path())


@dataclass(frozen=True)
class Dataset:
    """Samples by split name.

    Attributes:
        attribution: The authors to cite; copied to the card of a model trained on the dataset.
        license: The terms of use; copied likewise.
        default_model: The bundled model that `evaluate` uses without `--model`.
    """

    name: str
    splits: dict[str, list[Sample]]
    attribution: str = ""
    license: str = "not stated"
    default_model: str = "photo"

    def get_split(self, name: str | None = None) -> tuple[str, list[Sample]]:
        """Return a split's name and samples; by default the first labeled evaluation split."""
        labeled_splits = (
            candidate
            for candidate in ("test", "val", ALL_SPLIT)
            if candidate in self.splits
            and all(sample.is_labeled for sample in self.splits[candidate])
        )
        name = name or next(labeled_splits, "train")
        if name not in self.splits:
            raise DatasetError(f"{self.name} has no split {name!r}, only {', '.join(self.splits)}")
        return name, self.splits[name]


def sort_box_corners(boxes: ArrayLike) -> Boxes:
    """Convert pairs of opposite corners to (K, 4) boxes with x1 <= x2 and y1 <= y2."""
    return np.sort(np.array(boxes, np.float64).reshape(-1, 2, 2), axis=1).reshape(-1, 4)


def link_previous_frames(samples: Sequence[Sample]) -> list[Sample]:
    """Set `previous_image_path`, treating each directory as a sequence in natural name order."""

    def get_directory(sample: Sample) -> Path:
        return sample.require_image_path().parent

    sorted_samples = sorted(
        samples,
        key=lambda sample: (
            get_natural_sort_key(get_directory(sample)),
            get_natural_sort_key(sample.name),
        ),
    )
    return [
        replace(sample, previous_image_path=previous_sample.image_path)
        if previous_sample and get_directory(previous_sample) == get_directory(sample)
        else sample
        for previous_sample, sample in zip([None, *sorted_samples], sorted_samples, strict=False)
    ]
