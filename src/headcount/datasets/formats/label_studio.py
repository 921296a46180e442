"""Label Studio's JSON: exported annotations are read, and points are written as predictions."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote

import numpy as np
from pydantic import Field, RootModel

from headcount.core.results import People
from headcount.datasets.annotations import (
    EXPORTED_LABEL,
    Annotation,
    ImageAnnotations,
    PointsWriter,
    compute_bounding_box,
    compute_rotated_bounding_box,
)
from headcount.datasets.parsing import JsonSchema, validate_json
from headcount.datasets.path_resolver import (
    find_common_directory,
    format_relative_path,
    get_real_directory,
)

logger = logging.getLogger(__name__)

_KEYPOINT_WIDTH_PERCENT = 0.3


class _RegionValue(JsonSchema):
    """Geometry in percent of the image size. A rectangle rotates about its corner (x, y)."""

    x: float | None = None
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: tuple[tuple[float, float], ...] = ()
    labels: tuple[str, ...] = ()
    keypointlabels: tuple[str, ...] = ()
    rectanglelabels: tuple[str, ...] = ()
    polygonlabels: tuple[str, ...] = ()
    brushlabels: tuple[str, ...] = ()
    ellipselabels: tuple[str, ...] = ()
    bitmasklabels: tuple[str, ...] = ()
    vectorlabels: tuple[str, ...] = ()

    def get_label(self) -> str:
        label_lists = (value for name, value in self if name.endswith("labels"))
        return next((labels[0] for labels in label_lists if labels), "")


class _Region(JsonSchema):
    id: str | None = None
    type: str
    original_width: float = 0
    original_height: float = 0
    value: _RegionValue = Field(default_factory=_RegionValue)


class _Submission(JsonSchema):
    was_cancelled: bool = False
    result: list[_Region]


class _Task(JsonSchema):
    data: dict[str, Any]
    annotations: tuple[_Submission, ...] = ()


def parse_label_studio(path: Path, content: object) -> list[ImageAnnotations]:
    """Use each task's last submission. A task without one is unlabeled, not a negative."""
    tasks = validate_json(path, content, RootModel[list[_Task]], "Label Studio's JSON export").root
    images = []
    for number, task in enumerate(tasks, 1):
        if submissions := [entry for entry in task.annotations if not entry.was_cancelled]:
            url = task.data.get("image", next(iter(task.data.values()), ""))
            source_paths = [str(task.data["source_path"])] if "source_path" in task.data else []
            image = ImageAnnotations(
                f"{path}, task {number}", [*parse_image_url(str(url)), *source_paths]
            )
            _add_regions(image, submissions[-1].result)
            images.append(image)
    return images


def parse_image_url(url: str) -> list[str]:
    """Return the candidate paths of a local-files URL, or the candidate names of an upload."""
    path = unquote(re.sub(r"^.*\?d=|\?.*", "", url))
    if "?d=" in url:
        return [path]
    file_name = path.rpartition("/")[2]
    return [file_name, re.sub("^[0-9a-f]{8}-", "", file_name)]  # uploading adds this prefix


def _add_regions(image: ImageAnnotations, regions: list[_Region]) -> None:
    # A separate <Labels> tag stores the class in a second result that has the region's ID.
    labels_by_id = {
        region.id: region.value.get_label()
        for region in regions
        if region.id and region.type == "labels"
    }
    for region in regions:
        if (coordinates := _compute_coordinates(region)) is not None:
            label = region.value.get_label() or labels_by_id.get(region.id or "", "")
            image.annotations.append(Annotation(label, coordinates))
            if len(coordinates):
                image.image_size = region.original_width, region.original_height


def _compute_coordinates(region: _Region) -> Sequence[float] | None:
    """Return `Annotation.coordinates` in pixels, or None for a result that is not a shape."""
    shape_type, value = region.type.removesuffix("labels"), region.value
    image_size = np.array([region.original_width, region.original_height])
    if shape_type == "polygon" and value.points:
        return compute_bounding_box(np.multiply(value.points, image_size) / 100)
    if shape_type in ("polygon", "brush", "ellipse", "bitmask", "vector"):
        return ()
    if shape_type not in ("keypoint", "rectangle") or value.x is None:
        return None
    x, y = np.multiply((value.x, value.y), image_size) / 100
    if shape_type == "keypoint":
        return x, y
    width, height = np.multiply((value.width, value.height), image_size) / 100
    return compute_rotated_bounding_box((x, y, x + width, y + height), value.rotation, (x, y))


@contextmanager
def open_writer(
    file: IO[str], output_directory: Path, image_paths: Sequence[str]
) -> Iterator[PointsWriter]:
    """Write a task per image, with a local-files URL and the points as a prediction."""
    # Label Studio serves only files in a proper subdirectory of its document root.
    document_root = output_directory
    if not all(document_root in get_real_directory(path).parents for path in image_paths):
        document_root = find_common_directory(image_paths).parent
    separators = chain([""], repeat(",\n"))

    def write_points(image_path: str, people: People) -> None:
        url_path = quote(format_relative_path(image_path, document_root), errors="surrogateescape")
        task_data = {"image": f"/data/local-files/?d={url_path}"}
        if document_root != output_directory:
            task_data["source_path"] = format_relative_path(image_path, output_directory)
        task = {"data": task_data, "predictions": [{"result": _format_keypoints(people)}]}
        file.write(next(separators) + json.dumps(task))

    file.write("[\n")
    yield write_points
    file.write("\n]\n")
    logger.info("Label Studio's document root must be %s", document_root)


def _format_keypoints(people: People) -> list[dict[str, object]]:
    percentages = (100 * people.points / (people.width, people.height)).round(4).tolist()
    return [
        {
            "from_name": "dots",
            "to_name": "image",
            "type": "keypointlabels",
            "original_width": people.width,
            "original_height": people.height,
            "value": {
                "x": x,
                "y": y,
                "width": _KEYPOINT_WIDTH_PERCENT,
                "keypointlabels": [EXPORTED_LABEL],
            },
        }
        for x, y in percentages
    ]
