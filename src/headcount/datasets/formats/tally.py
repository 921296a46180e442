"""A tally: a CSV of manual counts, with the columns `image,count` or `time,count`."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from headcount.datasets.annotations import ImageAnnotations, resolve_image_paths
from headcount.datasets.formats.csv_labels import open_csv_labels
from headcount.datasets.spreadsheet import (
    SPREADSHEET_SUFFIXES,
    Spreadsheet,
    detect_decimal_separator,
    normalize_number,
    open_spreadsheet,
)
from headcount.errors import DatasetError

logger = logging.getLogger(__name__)

# An integer with optional thousands separators, and decimals that are all zero.
_COUNT = re.compile(
    r"(?P<digits>[1-9]\d{0,2}(?P<separator>[.,'\u2019\s])\d{3}((?P=separator)\d{3})?|\d{1,9})"
    r"([.,]0+)?"
)
_SECONDS = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_TIMECODE = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")  # [H:]M:SS


class TimedCount(NamedTuple):
    time_seconds: float
    true_count: int
    location: str


def open_tally(path: Path) -> Spreadsheet | None:
    """Return None unless `path` is a CSV file with counts and without coordinates."""
    if path.suffix.lower() not in SPREADSHEET_SUFFIXES or not path.is_file():
        return None
    tally = open_spreadsheet(path, [("image", "count"), ("time", "count")])
    return tally if tally and not open_csv_labels(path) else None


def read_image_counts(tally: Spreadsheet) -> dict[Path, int]:
    """Return the count of each image file. Paths are relative to the tally."""
    rows = _read_counts(tally, "image")
    images = [ImageAnnotations(location, [name]) for location, name, _ in rows]
    image_paths = resolve_image_paths(tally.path, images)
    return {path: count for path, (_, _, count) in zip(image_paths, rows, strict=True)}


def read_timed_counts(tally: Spreadsheet) -> list[TimedCount]:
    """Return the counts in order of time since the start of the recording."""
    rows = _read_counts(tally, "time")
    decimal_separator = detect_decimal_separator(
        [(location, time) for location, time, _ in rows if ":" not in time], tally.delimiter
    )
    return sorted(
        TimedCount(_parse_time(location, time, decimal_separator), count, location)
        for location, time, count in rows
    )


def _read_counts(tally: Spreadsheet, key_column: str) -> list[tuple[str, str, int]]:
    """Return the location, the `key_column` cell and the count of each row that has a count."""
    tally.check_unique_columns((key_column, "count"))
    all_rows = list(tally.read_rows())
    rows = []
    for location, row in all_rows:
        if row["count"] and not row[key_column]:
            raise DatasetError(f"{location}: the {key_column} cell is empty")
        if row["count"]:
            count = _parse_count(location, row["count"], tally.delimiter)
            rows.append((location, row[key_column], count))
    if not rows:
        raise DatasetError(f"{tally.path}: no row has a count")
    if skipped_count := len(all_rows) - len(rows):
        logger.warning("%s: skipped %d rows with an empty count", tally.path, skipped_count)
    return rows


def _parse_count(location: str, text: str, delimiter: str) -> int:
    if not (match := _COUNT.fullmatch(text)):
        raise DatasetError(f"{location}: count must be an integer >= 0, got {text!r}")
    # Locales that delimit cells by commas have no decimal comma.
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text) and not (delimiter == "," and "," in text):
        raise DatasetError(
            f"{location}: the count {text} is ambiguous; write it without decimals and without a "
            "thousands separator"
        )
    return int(re.sub(r"\D", "", match["digits"]))


def _parse_time(location: str, text: str, decimal_separator: str) -> float:
    if timecode := _TIMECODE.fullmatch(text):
        hours, minutes, seconds = (float(field.replace(",", ".")) for field in timecode.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    if _SECONDS.fullmatch(number := normalize_number(text, decimal_separator)):
        return float(number)
    raise DatasetError(
        f"{location}: time must be seconds, M:SS or H:MM:SS since the start of the video, "
        f"got {text!r}"
    )
