"""Mall: `frames/seq_000001.jpg` and so on, with a point per head in `mall_gt.mat`."""

from pathlib import Path

import numpy as np

from headcount.datasets.parsing import read_mat_points
from headcount.datasets.sample import Dataset, Sample

_TRAINING_FRAME_COUNT = 800
_MATCHING_RADII = (5.0, 10.0)  # half of the head widths, which range from 10 to 20 pixels


def is_mall(directory: Path) -> bool:
    return (directory / "mall_gt.mat").is_file()


def read_mall(directory: Path) -> Dataset:
    points_per_frame = read_mat_points(
        directory / "mall_gt.mat",
        "Mall",
        lambda mat: (frame["loc"][0, 0] for frame in mat["frame"][0]),
    )
    samples: list[Sample] = []
    for frame_number, points in enumerate(points_per_frame, 1):
        image_path = directory / "frames" / f"seq_{frame_number:06d}.jpg"
        samples.append(
            Sample(
                image_path.stem,
                image_path,
                points,
                sigmas=np.tile(_MATCHING_RADII, (len(points), 1)),
                previous_image_path=samples[-1].image_path if samples else None,
            )
        )
    splits = {"train": samples[:_TRAINING_FRAME_COUNT], "test": samples[_TRAINING_FRAME_COUNT:]}
    return Dataset(
        "Mall",
        {name: split for name, split in splits.items() if split},
        attribution="Chen, Loy, Gong and Xiang, BMVC 2012",
        license="research only",
        default_model="video",
    )
