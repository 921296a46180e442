"""The format-independent annotations that readers produce, and their conversion to a `Dataset`."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from headcount.core.results import People
from headcount.datasets.path_resolver import ImagePathResolver
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample
from headcount.errors import DatasetError
from headcount.media.file_discovery import get_natural_sort_key
from headcount.media.image.reader import read_image_size

logger = logging.getLogger(__name__)

EXPORTED_LABEL = "head"  # the class name of exported points

PointsWriter = Callable[[str, People], None]  # takes an image path and the image's result


@dataclass(frozen=True)
class Annotation:
    """One shape.

    Attributes:
        label: The class name; empty if the format has none.
        coordinates: x, y of a point, or x1, y1, x2, y2 of a box; empty for an unsupported shape.
        is_ignored: Whether the box is neither an object nor background.
        group_id: Shapes with the same `label` and `group_id` are parts of one object.
    """

    label: str
    coordinates: Sequence[float]
    is_ignored: bool = False
    group_id: int | str | None = None

    @property
    def is_point(self) -> bool:
        return len(self.coordinates) == 2


@dataclass
class ImageAnnotations:
    """The shapes of one image.

    Attributes:
        location: The file and position of the record, for error messages.
        candidate_paths: The paths that may refer to the image, in order of preference.
        image_size: The width and height that the label file states, if any.
    """

    location: str
    candidate_paths: Sequence[str]
    image_size: tuple[float, float] | None = None
    annotations: list[Annotation] = field(default_factory=list)
    split: str | None = None


def build_dataset(
    label_path: Path, images: Sequence[ImageAnnotations], classes: Collection[str]
) -> Dataset:
    """Select `classes` and resolve the image paths relative to the file or directory."""
    labels = {annotation.label for image in images for annotation in image.annotations}
    selected = labels if labels == {""} else _select_classes(label_path, labels - {""}, classes)
    default_split = "train" if any(image.split for image in images) else ALL_SPLIT
    images_by_path = resolve_image_paths(label_path, images)
    splits: dict[str, list[Sample]] = {}
    for image_path in sorted(images_by_path, key=get_natural_sort_key):
        image = images_by_path[image_path]
        _check_image_size(image, image_path)
        sample = _create_sample(image_path, _select_objects(image, selected))
        splits.setdefault(image.split or default_split, []).append(sample)
    samples = [sample for split in splits.values() for sample in split]
    has_objects = any(len(sample.points) for sample in samples)
    if not has_objects and any(len(sample.ignore_boxes) for sample in samples):
        raise DatasetError(
            f"{label_path}: every annotation is marked iscrowd or difficult, and would be "
            "ignored; set that flag to 0 for single objects"
        )
    return Dataset(label_path.resolve().name, splits)


def resolve_image_paths(
    label_path: Path, images: Sequence[ImageAnnotations]
) -> dict[Path, ImageAnnotations]:
    """Map each image file to its record, in the order of `images`."""
    resolver = ImagePathResolver(label_path)
    images_by_path: dict[Path, ImageAnnotations] = {}
    for image in images:
        path = resolver.resolve_path(image.location, image.candidate_paths)
        if (other := images_by_path.setdefault(path, image)) is not image:
            raise DatasetError(f"{other.location} and {image.location} both refer to {path}")
    return images_by_path


def check_pixel_coordinates(path: Path, images: Iterable[ImageAnnotations]) -> None:
    values = [
        value for image in images for shape in image.annotations for value in shape.coordinates
    ]
    if len(values) > 4 and max(values) <= 1:
        raise DatasetError(f"{path}: expected pixel coordinates, got fractions of the image size")


def infer_split(subset_name: str) -> str | None:
    """Map a subset name such as `valid` or `Train2017` to `train`, `val` or `test`."""
    return next(
        (
            split_name
            for split_name in ("train", "val", "test")
            if subset_name.lower().startswith(split_name)
        ),
        None,
    )


def compute_bounding_box(vertices: ArrayLike) -> list[float]:
    points = np.asarray(vertices)
    return [*points.min(axis=0), *points.max(axis=0)]


def compute_rotated_bounding_box(
    box: Sequence[float], degrees: float, pivot: tuple[float, float] | None = None
) -> Sequence[float]:
    """Bound `box` after a clockwise rotation about `pivot`, by default its center."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    origin = np.array(pivot or ((x1 + x2) / 2, (y1 + y2) / 2))
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)]) - origin
    return compute_bounding_box(origin + offsets @ [[cosine, sine], [-sine, cosine]])


def _select_classes(
    path: Path, available_classes: set[str], requested: Collection[str]
) -> set[str]:
    """Several classes are merged only if the user requests them by name."""
    class_list = ", ".join(sorted(available_classes))
    if not requested and len(available_classes) > 1:
        raise DatasetError(f"{path} has several classes ({class_list}); select with --classes")
    selected = available_classes.intersection(requested or available_classes)
    if available_classes and (missing_classes := sorted(set(requested) - selected)):
        message = f"{path} has no class {', '.join(missing_classes)}, only {class_list}"
        if not selected:
            raise DatasetError(message)
        logger.warning("%s", message)
    return selected


def _check_image_size(image: ImageAnnotations, image_path: Path) -> None:
    if image.image_size and image.image_size != (actual_size := read_image_size(image_path)):
        raise DatasetError(
            f"{image.location}: the labels are for {image.image_size[0]:g}x"
            f"{image.image_size[1]:g} pixels, but {image_path} is {actual_size[0]}x"
            f"{actual_size[1]} after EXIF orientation"
        )


def _select_objects(image: ImageAnnotations, classes: Collection[str]) -> list[Annotation]:
    """Return one annotation per object of `classes`, merging grouped shapes."""
    groups: dict[object, list[Annotation]] = {}
    for index, shape in enumerate(image.annotations):
        if shape.label not in classes:
            if not shape.label:
                raise DatasetError(f"{image.location}: an annotation of this image has no class")
            continue
        if not len(shape.coordinates):
            raise DatasetError(
                f"{image.location}: an annotation of class {shape.label!r} has an unsupported "
                "shape; expected a point, box or polygon"
            )
        key = index if shape.group_id is None else (shape.label, shape.group_id)
        groups.setdefault(key, []).append(shape)
    return [_merge_group(image.location, shapes) for shapes in groups.values()]


def _merge_group(location: str, shapes: list[Annotation]) -> Annotation:
    if len(shapes) == 1:
        return shapes[0]
    if (point_count := sum(shape.is_point for shape in shapes)) > 1:
        raise DatasetError(
            f"{location}: {point_count} points of class {shapes[0].label!r} share group_id "
            f"{shapes[0].group_id}, which denotes one object; expected one point per object"
        )
    boxes = [shape.coordinates for shape in shapes if not shape.is_point]
    corners = np.reshape(boxes, (-1, 2))
    return replace(shapes[0], coordinates=compute_bounding_box(corners))


def _create_sample(image_path: Path, annotations: list[Annotation]) -> Sample:
    """If any object is a point, the boxes are reduced to their centers."""
    objects = [annotation for annotation in annotations if not annotation.is_ignored]
    # A point becomes a zero-area box whose center is that point.
    boxes = [[*shape.coordinates[:2], *shape.coordinates[-2:]] for shape in objects]
    ignore_boxes = [shape.coordinates for shape in annotations if shape.is_ignored]
    sample = Sample.from_boxes(image_path, boxes, ignore_boxes)
    return replace(sample, boxes=None) if any(shape.is_point for shape in objects) else sample
