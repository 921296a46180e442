"""The labels CSV: a row `image,x,y` per point, or `image,x1,y1,x2,y2` per box."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from headcount.core.csv_output import format_path_cell, write_csv_rows
from headcount.core.results import People
from headcount.datasets.annotations import (
    Annotation,
    ImageAnnotations,
    PointsWriter,
    check_pixel_coordinates,
)
from headcount.datasets.parsing import parse_floats
from headcount.datasets.path_resolver import format_relative_path
from headcount.datasets.spreadsheet import (
    Spreadsheet,
    detect_decimal_separator,
    normalize_number,
    open_spreadsheet,
)
from headcount.errors import DatasetError

_POINT_COLUMNS = ("x", "y")
_COORDINATE_COLUMNS = [("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), _POINT_COLUMNS]


def open_csv_labels(path: Path) -> Spreadsheet | None:
    """Return None unless the file has an `image` column and a coordinate column."""
    return open_spreadsheet(path, [("image", columns[0]) for columns in _COORDINATE_COLUMNS])


def read_csv_labels(path: Path) -> list[ImageAnnotations]:
    if not (sheet := open_csv_labels(path)):
        raise DatasetError(
            f"{path}: no header row; expected the columns image,x,y or image,x1,y1,x2,y2, or for a "
            "tally image,count or time,count"
        )
    columns = _select_coordinate_columns(sheet)
    rows = list(sheet.read_rows())
    decimal_separator = detect_decimal_separator(
        [(location, row[column]) for location, row in rows for column in columns], sheet.delimiter
    )
    images: dict[str, ImageAnnotations] = {}
    for location, row in rows:
        if not (name := row["image"]):
            raise DatasetError(f"{location}: the image cell is empty")
        key = posixpath.normpath(name.replace("\\", "/"))
        image = images.setdefault(key, ImageAnnotations(location, [name]))
        if any(row[column] for column in columns):
            cells = (normalize_number(row[column], decimal_separator) for column in columns)
            label = row.get("class", row.get("label", ""))
            image.annotations.append(Annotation(label, parse_floats(location, cells)))
    check_pixel_coordinates(path, images.values())
    return list(images.values())


def _select_coordinate_columns(sheet: Spreadsheet) -> tuple[str, ...]:
    header = set(sheet.columns)
    matches = [columns for columns in _COORDINATE_COLUMNS if header.issuperset(columns)]
    if len(matches) != 1:
        raise DatasetError(
            f"{sheet.path}, line {sheet.header_line}: expected either the columns x, y or "
            f"x1, y1, x2, y2, got {', '.join(sheet.columns)}"
        )
    sheet.check_unique_columns(("image", *matches[0]))
    if matches[0] == _POINT_COLUMNS and ({"w", "h"} <= header or {"width", "height"} <= header):
        raise DatasetError(
            f"{sheet.path}: beside a width and height, x and y may be corners or centers; use the "
            "columns x1, y1, x2, y2"
        )
    return matches[0]


@contextmanager
def open_writer(
    file: IO[str], output_directory: Path, image_paths: Sequence[str]
) -> Iterator[PointsWriter]:
    """Write a row per point. An image without points gets one row without coordinates."""

    def write_points(image_path: str, people: People) -> None:
        name = format_path_cell(format_relative_path(image_path, output_directory))
        points, scores = people.points.round(2).tolist(), people.scores.round(3).tolist()
        rows = [(name, *point, score) for point, score in zip(points, scores, strict=True)]
        write_csv_rows(file, rows or [(name, "", "", "")])

    file.write("image,x,y,score\n")
    yield write_points
