"""Export of predicted points as a label file, in the format that the file's suffix selects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from headcount.core.filesystem import check_not_input, write_atomically
from headcount.datasets.annotations import PointsWriter
from headcount.datasets.formats import csv_labels, cvat, label_studio
from headcount.datasets.path_resolver import get_real_directory
from headcount.errors import UsageError
from headcount.media.file_discovery import IMAGE_SUFFIXES

_WRITERS_BY_SUFFIX = {".xml": cvat.open_writer, ".json": label_studio.open_writer}


@contextmanager
def open_points_writer(path: Path, image_paths: Sequence[str]) -> Iterator[PointsWriter]:
    """Yield a function that appends one image's points: CVAT XML, Label Studio JSON, or CSV."""
    if path.suffix.lower() in (*IMAGE_SUFFIXES, ".onnx"):
        raise UsageError(f"--points expects a .csv, .xml or .json path, got {path}")
    check_not_input(path, image_paths)
    open_writer = _WRITERS_BY_SUFFIX.get(path.suffix.lower(), csv_labels.open_writer)
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        open_writer(file, get_real_directory(path), image_paths) as write_points,
    ):
        yield write_points
