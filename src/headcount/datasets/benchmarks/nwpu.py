"""NWPU-Crowd: `images*/`, `jsons/`, and a list of IDs per split. The test labels are withheld."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Boxes
from headcount.core.box_ops import compute_box_areas, compute_box_sizes
from headcount.datasets.parsing import JsonSchema, read_json, read_lines, validate_json
from headcount.datasets.sample import Dataset, Sample, sort_box_corners
from headcount.errors import DatasetError

_MAX_LEVEL_AREAS = (10, 100, 1e3, 1e4, 1e5)  # in square pixels; level 5 is unbounded


class _LabelFile(JsonSchema):
    points: list[tuple[float, float]]
    boxes: list[tuple[float, float, float, float]] | None = None


def is_nwpu(directory: Path) -> bool:
    return (directory / "jsons").is_dir() and bool(_find_split_lists(directory))


def read_nwpu(directory: Path) -> Dataset:
    image_paths = {path.stem: path for path in directory.glob("images*/*.jpg")}
    splits: dict[str, list[Sample]] = {}
    for split, list_path in _find_split_lists(directory).items():
        splits[split] = []
        for _, line in read_lines(list_path):
            name = line.split()[0]
            image_path = image_paths.get(name, directory / "images" / f"{name}.jpg")
            splits[split].append(
                Sample(name, image_path, np.empty((0, 2)), is_labeled=False)
                if split == "test"
                else _read_sample(image_path, directory / "jsons" / f"{name}.json")
            )
    return Dataset("NWPU-Crowd", splits, "Wang, Gao, Lin and Li, 2020", "non-commercial")


def compute_matching_radii(boxes: Boxes) -> NDArray[np.float64]:
    """Return half the shorter side and half the diagonal, (K, 2), rounded as NWPU stores them."""
    sizes = compute_box_sizes(boxes)
    diameters = np.column_stack([sizes.min(axis=1), np.linalg.norm(sizes, axis=1)])
    return np.floor(diameters / 2 + 0.5).clip(min=1)


def _find_split_lists(directory: Path) -> dict[str, Path]:
    paths = {split: directory / f"{split}.txt" for split in ("train", "val", "test")}
    return {split: path for split, path in paths.items() if path.is_file()}


def _read_sample(image_path: Path, label_path: Path) -> Sample:
    labels = validate_json(label_path, read_json(label_path), _LabelFile, "an NWPU label file")
    points = np.array(labels.points, np.float64).reshape(-1, 2)
    if labels.boxes is None:  # releases before May 2020 have no boxes
        return Sample(image_path.stem, image_path, points)
    if len(labels.boxes) != len(points):
        raise DatasetError(f"{label_path}: {len(points)} points, but {len(labels.boxes)} boxes")
    boxes = sort_box_corners(labels.boxes)
    return Sample(
        image_path.stem,
        image_path,
        points,
        boxes,
        sigmas=compute_matching_radii(boxes),
        area_levels=np.searchsorted(_MAX_LEVEL_AREAS, compute_box_areas(boxes)),
    )
