"""MOTChallenge: `img1/000001.jpg` and so on, with a box per person and frame in `gt/gt.txt`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray, Boxes, Points
from headcount.core.box_ops import compute_box_centers, compute_box_sizes
from headcount.datasets.parsing import parse_floats, read_lines, read_text
from headcount.errors import DatasetError

# MOT15 was first distributed without seqinfo.ini.
_MOT15_FRAME_RATES = {
    **dict.fromkeys(("ADL-Rundle-6", "ADL-Rundle-8", "Venice-2"), 30),
    **dict.fromkeys(("TUD-Campus", "TUD-Stadtmitte"), 25),
    **dict.fromkeys(("ETH-Bahnhof", "ETH-Pedcross2", "ETH-Sunnyday"), 14),
    **dict.fromkeys(("KITTI-13", "KITTI-17"), 10),
    "PETS09-S2L1": 7,
}
_MAX_HEAD_ASPECT_RATIO = 1.6  # boxes whose median height over width is larger hold whole people
_HEADS_PER_BODY = 7
_HEAD_REGION = (-0.1, 0.3)  # where a person's head can be, in box heights from the top


@dataclass(frozen=True, eq=False)
class TrackSequence:
    """A video's ground truth as K rows, sorted by frame. Coordinates are zero-based pixels.

    Attributes:
        frame_indices: Zero-based.
        head_points: Head centers, estimated if the labels are boxes of whole people.
        head_sizes: Head widths and heights, estimated likewise.
        head_regions: The box in which a detected head's center matches the row.
        is_ignored: The rows that the labels exclude from scoring, such as reflections.
    """

    name: str
    frame_directory: Path
    fps: float
    frame_indices: NDArray[np.int64]
    track_ids: NDArray[np.int64]
    head_points: Points
    head_sizes: NDArray[np.float64]
    head_regions: Boxes
    is_ignored: BoolArray


def find_sequence_directories(path: Path) -> list[Path]:
    """Return `path` if it is a sequence, and otherwise the sequences directly under it."""
    label_paths = [*path.glob("gt/gt.txt")] or sorted(path.glob("*/gt/gt.txt"))
    return [label_path.parents[1] for label_path in label_paths]


def read_sequence(directory: Path, fps: float | None = None) -> TrackSequence:
    """Read one sequence. If given, `fps` replaces the frame rate in `seqinfo.ini`."""
    if not (directory / "img1").is_dir():
        raise DatasetError(f"{directory}: expected the frames in a directory img1")
    rows = _read_rows(directory / "gt" / "gt.txt")
    top_left, sizes = rows[:, 2:4] - 1, rows[:, 4:6]
    regions = np.hstack([top_left, top_left + sizes])
    points = compute_box_centers(regions)
    if np.median(sizes[:, 1] / sizes[:, 0]) > _MAX_HEAD_ASPECT_RATIO:
        points, sizes, regions = _estimate_heads(regions)
    name = directory.resolve().name
    return TrackSequence(
        name,
        directory / "img1",
        fps or _read_frame_rate(directory / "seqinfo.ini", name),
        rows[:, 0].astype(np.int64) - 1,
        rows[:, 1].astype(np.int64),
        points,
        sizes,
        regions,
        is_ignored=rows[:, 6] == 0,
    )


def _read_rows(path: Path) -> NDArray[np.float64]:
    """Return frame, id, left, top, width, height and flag, sorted by frame."""
    rows: dict[tuple[float, float], list[float]] = {}
    for location, line in read_lines(path):
        row = parse_floats(location, line.split(",")[:7])
        if len(row) < 6 or not 1 <= row[0] < 2**31 or abs(row[1]) >= 2**53 or min(row[4:6]) <= 0:
            raise DatasetError(
                f"{location}: expected frame,id,left,top,width,height with frame >= 1 and a "
                f"positive width and height, got {line[:80]!r}"
            )
        if (row[0], row[1]) in rows:
            raise DatasetError(f"{location}: id {row[1]:g} occurs twice in frame {row[0]:g}")
        rows[row[0], row[1]] = [*row, 1][:7]
    if not rows:
        raise DatasetError(f"{path} contains no boxes")
    return np.array(sorted(rows.values()))


def _estimate_heads(person_boxes: Boxes) -> tuple[Points, NDArray[np.float64], Boxes]:
    left, top, right, _ = person_boxes.T
    heights = compute_box_sizes(person_boxes)[:, 1]
    head_heights = heights / _HEADS_PER_BODY
    points = np.column_stack([(left + right) / 2, top + head_heights / 2])
    region_top, region_bottom = (top + fraction * heights for fraction in _HEAD_REGION)
    regions = np.column_stack([left, region_top, right, region_bottom])
    return points, np.column_stack([head_heights, head_heights]), regions


def _read_frame_rate(path: Path, name: str) -> float:
    text = read_text(path) if path.is_file() else ""
    match = re.search(r"^\s*frameRate\s*=\s*([0-9]+(?:\.[0-9]+)?)\s*$", text, re.I | re.M)
    if fps := float(match[1]) if match else _MOT15_FRAME_RATES.get(name):
        return fps
    raise DatasetError(f"{path.parent}: no frameRate > 0 in seqinfo.ini; pass --fps")
