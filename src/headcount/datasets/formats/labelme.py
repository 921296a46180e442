"""LabelMe: a `NAME.json` beside each labeled image."""

import glob
import math
from pathlib import Path

from pydantic import Field

from headcount.datasets.annotations import Annotation, ImageAnnotations, compute_bounding_box
from headcount.datasets.parsing import JsonSchema, read_text, validate_json
from headcount.media.file_discovery import IMAGE_SUFFIXES, find_images


class _Shape(JsonSchema):
    label: str
    points: list[tuple[float, float]] = Field(min_length=1)
    shape_type: str | None = None
    group_id: int | str | None = None


class _LabelFile(JsonSchema):
    shapes: list[_Shape]
    image_path: str = Field(alias="imagePath")
    width: float | None = Field(default=None, alias="imageWidth")
    height: float | None = Field(default=None, alias="imageHeight")


def find_label_files(directory: Path) -> list[Path]:
    candidates = {image_path.with_suffix(".json") for image_path in find_images(directory)}
    paths = sorted(path for path in candidates if path.is_file())
    return paths if paths and '"shapes"' in read_text(paths[0]) else []


def parse_labelme(path: Path, content: object) -> ImageAnnotations:
    labels = validate_json(path, content, _LabelFile, "LabelMe")
    # `imagePath` becomes stale when the two files are renamed, so a matching stem has priority.
    image_path = path.parent / labels.image_path.replace("\\", "/")
    if image_path.parent != path.parent or image_path.stem != path.stem or not image_path.is_file():
        siblings = sorted(path.parent.glob(f"{glob.escape(path.stem)}.*"))
        matches = (
            sibling
            for sibling in siblings
            if sibling.stem == path.stem and sibling.suffix.lower() in IMAGE_SUFFIXES
        )
        image_path = next(matches, image_path)
    return ImageAnnotations(
        str(path),
        [str(image_path.absolute())],
        (labels.width, labels.height) if labels.width and labels.height else None,
        [annotation for shape in labels.shapes for annotation in _convert_shape(shape)],
    )


def _convert_shape(shape: _Shape) -> list[Annotation]:
    if shape.shape_type in ("point", "points"):
        return [Annotation(shape.label, point, group_id=shape.group_id) for point in shape.points]
    vertices = shape.points
    if shape.shape_type == "circle":  # the center, and a point on the circumference
        (x, y), radius = vertices[0], math.dist(vertices[0], vertices[-1])
        vertices = [(x - radius, y - radius), (x + radius, y + radius)]
    return [Annotation(shape.label, compute_bounding_box(vertices), group_id=shape.group_id)]
