"""JHU-CROWD++: per split, `images/`, `gt/` with a line per head, and `image_labels.txt`."""

from pathlib import Path

import numpy as np

from headcount.datasets.benchmarks.nwpu import compute_matching_radii
from headcount.datasets.parsing import parse_floats, read_lines
from headcount.datasets.sample import Dataset, Sample
from headcount.errors import DatasetError

_MAX_LOW_COUNT = 50
_MAX_MEDIUM_COUNT = 500


def is_jhu(directory: Path) -> bool:
    return bool(_find_split_lists(directory))


def read_jhu(directory: Path) -> Dataset:
    splits = {
        split: [_read_sample(list_path.parent, *line) for line in read_lines(list_path)]
        for split, list_path in _find_split_lists(directory).items()
    }
    return Dataset("JHU-CROWD++", splits, "Sindagi, Yasarla and Patel, 2020")


def _find_split_lists(directory: Path) -> dict[str, Path]:
    paths = {split: directory / split / "image_labels.txt" for split in ("train", "val", "test")}
    return {split: path for split, path in paths.items() if path.is_file()}


def _read_sample(split_directory: Path, location: str, line: str) -> Sample:
    cells = line.split(",")
    if len(cells) < 5:
        raise DatasetError(f"{location}: expected `id,count,scene,weather,distractor`")
    name = cells[0].strip()
    head_count, weather_code = parse_floats(location, (cells[1], cells[-2]))
    rows = []
    for head_location, head_line in read_lines(split_directory / "gt" / f"{name}.txt"):
        rows.append(parse_floats(head_location, head_line.split()))
        if len(rows[-1]) != 6:
            raise DatasetError(f"{head_location}: expected `x y w h occlusion blur`")
    heads = np.array(rows).reshape(-1, 6)
    points, half_sizes = heads[:, :2], abs(heads[:, 2:4]) / 2
    boxes = np.hstack([points - half_sizes, points + half_sizes])
    density_category = _categorize_count(head_count)
    return Sample(
        name,
        split_directory / "images" / f"{name}.jpg",
        points,
        boxes,
        sigmas=compute_matching_radii(boxes),
        categories=(density_category, "weather") if weather_code else (density_category,),
    )


def _categorize_count(head_count: float) -> str:
    if head_count <= _MAX_LOW_COUNT:
        return "low"
    return "medium" if head_count <= _MAX_MEDIUM_COUNT else "high"
