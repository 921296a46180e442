"""NWPU-Crowd's localization text: a line `id N ...` per image, for labels and for predictions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headcount.datasets.parsing import parse_floats, read_lines
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample
from headcount.errors import DatasetError


def read_ground_truth(path: Path) -> Dataset:
    samples = [
        Sample(name, None, rows[:, :2], sigmas=rows[:, 2:4], area_levels=rows[:, 4].astype(np.intp))
        for name, rows in _read_records(path, ("x", "y", "sigma_small", "sigma_large", "level"))
    ]
    return Dataset(path.name, {ALL_SPLIT: samples})


def read_submission(path: Path) -> dict[str, NDArray[np.float64]]:
    return dict(_read_records(path, ("x", "y")))


def format_submission_line(name: str, points: NDArray[np.float64]) -> str:
    """Round down, because the benchmark's server accepts only integer coordinates."""
    if name.split() != [name]:
        raise DatasetError(f"a submission ID must not contain whitespace, got {name!r}")
    return " ".join(map(str, [name, len(points), *np.floor(points).astype(int).flat])) + "\n"


def _read_records(path: Path, fields: tuple[str, ...]) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """Yield each image ID with an array of one row of `fields` per head."""
    image_ids = set()
    for location, line in read_lines(path):
        image_id, *tokens = line.split()
        values = parse_floats(location, tokens)
        if not values or not values[0].is_integer() or values[0] * len(fields) != len(values) - 1:
            raise DatasetError(
                f"{location}: expected an ID, a count N, then N times `{' '.join(fields)}`"
            )
        if image_id in image_ids:
            raise DatasetError(f"{location}: the ID {image_id} appears twice")
        image_ids.add(image_id)
        yield image_id, np.array(values[1:]).reshape(-1, len(fields))
