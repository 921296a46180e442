"""UCF-CC-50 and UCF-QNRF: `NAME.jpg` beside `NAME_ann.mat`, flat or in `Train` and `Test`."""

from pathlib import Path

from headcount.datasets.parsing import read_mat_points
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample
from headcount.errors import DatasetError
from headcount.media.file_discovery import get_natural_sort_key

_LABEL_SUFFIX = "_ann.mat"
_FOLD_COUNT = 5
_FOLD_SIZE = 10


def is_ucf(directory: Path) -> bool:
    return bool(_find_split_directories(directory))


def read_ucf(directory: Path) -> Dataset:
    splits = {
        split: _read_split(path) for split, path in _find_split_directories(directory).items()
    }
    samples = splits.get(ALL_SPLIT, [])
    if [sample.name for sample in samples] == [
        str(number) for number in range(1, _FOLD_COUNT * _FOLD_SIZE + 1)
    ]:
        # The benchmark publishes no folds; consecutive blocks make them reproducible.
        for index in range(_FOLD_COUNT):
            splits[f"fold{index + 1}"] = samples[index * _FOLD_SIZE : (index + 1) * _FOLD_SIZE]
        return Dataset("UCF-CC-50", splits, "Idrees et al., CVPR 2013", "research only")
    if "qnrf" in directory.resolve().name.lower():
        return Dataset("UCF-QNRF", splits, "Idrees et al., ECCV 2018")
    return Dataset(directory.resolve().name, splits)


def _find_split_directories(directory: Path) -> dict[str, Path]:
    candidates = {
        path.name.lower(): path
        for path in directory.glob("*")
        if path.name.lower() in ("train", "test")
    } or {ALL_SPLIT: directory}
    return {
        split: candidate_path
        for split, candidate_path in candidates.items()
        if any(candidate_path.glob(f"[!.]*{_LABEL_SUFFIX}"))
    }


def _read_split(directory: Path) -> list[Sample]:
    names = {
        path.name.removesuffix(_LABEL_SUFFIX) for path in directory.glob(f"[!.]*{_LABEL_SUFFIX}")
    }
    for image_path in directory.glob("[!.]*.jpg"):
        if image_path.stem not in names:
            raise DatasetError(f"{image_path} has no label file {image_path.stem}{_LABEL_SUFFIX}")
    samples = []
    for name in sorted(names, key=get_natural_sort_key):
        label_path = directory / f"{name}{_LABEL_SUFFIX}"
        (points,) = read_mat_points(label_path, "UCF", lambda mat: [mat["annPoints"]])
        samples.append(Sample(name, directory / f"{name}.jpg", points))
    return samples
