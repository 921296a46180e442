"""ShanghaiTech: `{train,test}_data/images/IMG_n.jpg` with `ground-truth/GT_IMG_n.mat`."""

import re
from pathlib import Path

from headcount.datasets.parsing import read_mat_points
from headcount.datasets.sample import Dataset, Sample
from headcount.errors import DatasetError
from headcount.media.file_discovery import get_natural_sort_key


def is_shanghaitech(directory: Path) -> bool:
    return any(directory.glob("*_data/ground?truth/GT_*.mat"))


def read_shanghaitech(directory: Path) -> Dataset:
    splits = {
        split: samples
        for split in ("train", "test")
        if (samples := _read_split(directory / f"{split}_data"))
    }
    name = directory.resolve().name
    if not (part := re.match("PART_([AB])", name.upper())):  # other images in the same layout
        return Dataset(name, splits)
    attribution = "Zhang, Zhou, Chen, Gao and Ma, CVPR 2016"
    return Dataset(f"ShanghaiTech {part[1]}", splits, attribution, license="BSD-2-Clause")


def _read_split(directory: Path) -> list[Sample]:
    label_paths = {
        path.stem.removeprefix("GT_"): path for path in directory.glob("ground?truth/GT_*.mat")
    }
    for image_path in directory.glob("images/IMG_*.jpg"):
        if image_path.stem not in label_paths:
            raise DatasetError(f"{image_path} has no label file GT_{image_path.stem}.mat")
    return [
        _read_sample(directory / "images" / f"{name}.jpg", label_paths[name])
        for name in sorted(label_paths, key=get_natural_sort_key)
    ]


def _read_sample(image_path: Path, label_path: Path) -> Sample:
    (points,) = read_mat_points(
        label_path, "ShanghaiTech", lambda mat: [mat["image_info"][0, 0]["location"][0, 0]]
    )
    return Sample(image_path.stem, image_path, points)
