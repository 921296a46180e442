"""CVAT's XML formats: "CVAT for images 1.1" and "CVAT for video 1.1"."""

import itertools
import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

from headcount.core.csv_output import escape_control_characters
from headcount.core.results import People
from headcount.datasets.annotations import (
    EXPORTED_LABEL,
    Annotation,
    ImageAnnotations,
    PointsWriter,
    compute_bounding_box,
    compute_rotated_bounding_box,
    infer_split,
)
from headcount.datasets.parsing import parse_floats, read_xml
from headcount.datasets.path_resolver import find_common_directory, format_relative_path
from headcount.errors import DatasetError, UsageError
from headcount.media.file_discovery import find_images

logger = logging.getLogger(__name__)

_MAX_FRAME_COUNT = 1_000_000


def read_cvat(path: Path) -> list[ImageAnnotations]:
    root = read_xml(path)
    if root.tag != "annotations":
        raise DatasetError(
            f"{path}: expected CVAT's root element <annotations>, got <{root.tag}>; for Pascal "
            "VOC, pass the directory"
        )
    images = [_parse_image(path, image) for image in root.findall("image")]
    return images or _parse_tracks(path, root)


def _parse_image(path: Path, image: Element) -> ImageAnnotations:
    name, subset = image.get("name", ""), image.get("subset", "")
    location = f"{path}, image {name}"
    width, height = _parse_attributes(location, image, "width", "height")
    source_path = image.get("source_path")
    exported_path = f"images/{subset}/{name}" if subset else f"images/{name}"
    split = infer_split(subset)
    return ImageAnnotations(
        location,
        [source_path, name] if source_path else [exported_path, name],
        (width, height),
        [annotation for shape in image for annotation in _parse_shape(location, shape, shape)],
        None if split == "train" else split,
    )


def _parse_tracks(path: Path, root: Element) -> list[ImageAnnotations]:
    """Parse the video format, which lists each track's shape in every frame by frame number."""
    if root.find("meta/project") is not None:
        raise DatasetError(f"{path}: a project's video export is not supported; export each task")
    size_fields = (
        root.findtext(f"meta//original_size/{side}") or "0" for side in ("width", "height")
    )
    width, height = parse_floats(f"{path}, original_size", size_fields)
    frames = {
        str(number): ImageAnnotations(
            f"{path}, frame {number}", [f"frame_{number:06d}"], (width, height) if width else None
        )
        for number in _parse_frame_range(path, root)
    }
    for track in root.findall("track"):
        for shape in track:
            if shape.get("outside") == "1":
                continue
            if (frame := frames.get(shape.get("frame", ""))) is None:
                raise DatasetError(
                    f"{path}: frame {shape.get('frame')} is not between start_frame and stop_frame"
                )
            frame.annotations += _parse_shape(frame.location, shape, track)
    return _match_frames_to_images(path, list(frames.values()), root.findtext("meta/*/mode"))


def _parse_frame_range(path: Path, root: Element) -> range:
    fields = (root.findtext(f"meta/*/{name}", "") for name in ("start_frame", "stop_frame"))
    start, stop = map(int, parse_floats(f"{path}, start_frame and stop_frame", fields))
    step_text = root.findtext("meta/*/frame_filter", "").removeprefix("step=")
    step = max(1, int(step_text)) if step_text.isdecimal() else 1
    if (frame_count := (stop - start) // step + 1) > _MAX_FRAME_COUNT:
        raise DatasetError(f"{path}: {frame_count:,} frames; the limit is {_MAX_FRAME_COUNT:,}")
    return range(start, stop + 1, step)


def _match_frames_to_images(
    path: Path, frames: list[ImageAnnotations], task_mode: str | None
) -> list[ImageAnnotations]:
    directory = path.parent / "images" if (path.parent / "images").is_dir() else path.parent
    image_paths = find_images(directory.absolute())
    stems = {image_path.stem for image_path in image_paths}
    if task_mode != "annotation" and any(frame.candidate_paths[0] in stems for frame in frames):
        # A deleted frame remains in the frame range, but has neither an image nor shapes.
        return [
            record for record in frames if record.annotations or record.candidate_paths[0] in stems
        ]
    if task_mode == "interpolation":  # a video task; its missing frames are reported by name
        return frames
    # The export of an image task has no file names, and CVAT's default order is lexicographic.
    if len(image_paths) != len(frames):
        raise DatasetError(
            f"{path} has {len(frames)} frames without file names, but {directory} has "
            f'{len(image_paths)} images; export the task as "CVAT for images 1.1"'
        )
    sorted_paths = sorted(image_paths, key=Path.as_posix)
    if sorted_paths != image_paths:
        logger.warning(
            "%s has no file names; assuming CVAT's default, lexicographic order. If the task uses "
            'another sorting method, export it as "CVAT for images 1.1"',
            path,
        )
    for frame, image_path in zip(frames, sorted_paths, strict=True):
        frame.candidate_paths = [str(image_path)]
    return frames


def _parse_shape(location: str, shape: Element, owner: Element) -> list[Annotation]:
    """`owner` has the label and group: the shape itself, or its track."""
    label = owner.get("label", "")
    if shape.tag == "tag":
        return []
    if shape.tag == "points":
        return [Annotation(label, point) for point in _parse_points(location, shape)]
    group_id = None if owner.get("group_id") == "0" else owner.get("group_id")
    return [Annotation(label, _parse_bounding_box(location, shape), group_id=group_id)]


def _parse_bounding_box(location: str, shape: Element) -> Sequence[float]:
    """Return the axis-aligned box, or no coordinates for an unsupported shape."""
    (rotation,) = parse_floats(location, [shape.get("rotation", "0")])
    if shape.tag == "box":
        box = _parse_attributes(location, shape, "xtl", "ytl", "xbr", "ybr")
        return compute_rotated_bounding_box(box, rotation)
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = _parse_attributes(location, shape, "cx", "cy", "rx", "ry")
        cosine, sine = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
        half_width = math.hypot(radius_x * cosine, radius_y * sine)
        half_height = math.hypot(radius_x * sine, radius_y * cosine)
        return x - half_width, y - half_height, x + half_width, y + half_height
    if shape.tag == "mask":
        x, y, width, height = _parse_attributes(location, shape, "left", "top", "width", "height")
        return x, y, x + width, y + height
    return compute_bounding_box(_parse_points(location, shape)) if shape.tag == "polygon" else ()


def _parse_attributes(location: str, element: Element, *names: str) -> list[float]:
    return parse_floats(location, (element.get(name, "") for name in names))


def _parse_points(location: str, shape: Element) -> list[list[float]]:
    pairs = (point.partition(",") for point in shape.get("points", "").split(";"))
    return [parse_floats(location, (x, y)) for x, _, y in pairs]


@contextmanager
def open_writer(
    file: IO[str], output_directory: Path, image_paths: Sequence[str]
) -> Iterator[PointsWriter]:
    """Write "CVAT for images 1.1", naming images as a task made from their directory does."""
    image_directory = find_common_directory(image_paths)
    _check_unique_stems(image_paths)
    # If no name matches, CVAT takes `id` as a frame number. A negative one makes the import fail
    # instead of assigning the points to another image.
    image_ids = itertools.count(-1, -1)

    def write_points(image_path: str, people: People) -> None:
        attributes = {
            "id": next(image_ids),
            "name": format_relative_path(image_path, image_directory),
            "width": people.width,
            "height": people.height,
            "source_path": format_relative_path(image_path, output_directory),  # for `read_cvat`
        }
        image = Element(
            "image", {key: escape_control_characters(value) for key, value in attributes.items()}
        )
        for x, y in people.points:
            point = f"{x:.2f},{y:.2f}"
            SubElement(
                image, "points", label=EXPORTED_LABEL, source="auto", occluded="0", points=point
            )
        file.write(tostring(image, "unicode") + "\n")

    file.write("<annotations>\n<version>1.1</version>\n")
    yield write_points
    file.write("</annotations>\n")


def _check_unique_stems(image_paths: Sequence[str]) -> None:
    paths_by_stem: dict[str, str] = {}
    for path in map(os.path.abspath, image_paths):
        if (other := paths_by_stem.setdefault(os.path.splitext(path)[0], path)) != path:
            raise UsageError(
                f"CVAT matches images by name without the suffix, so it cannot distinguish "
                f"{other} from {path}; rename one of them"
            )
