"""Detection of a dataset's layout, and dispatch to its reader."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from headcount.datasets.annotations import ImageAnnotations, build_dataset, infer_split
from headcount.datasets.benchmarks import jhu, mall, nwpu, scut_head, shanghaitech, ucf
from headcount.datasets.formats import (
    coco,
    csv_labels,
    cvat,
    idl,
    label_studio,
    labelme,
    nwpu_text,
    voc,
    yolo,
)
from headcount.datasets.parsing import read_json
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample, link_previous_frames
from headcount.errors import DatasetError
from headcount.media.file_discovery import find_images


def read_dataset(path: Path, classes: Collection[str] = (), is_sequence: bool = False) -> Dataset:
    """Read a dataset directory or label file. A directory without labels is all negatives.

    Args:
        classes: The class names to count; required if the labels have several.
        is_sequence: Treat the images of each directory as consecutive frames of one camera.
    """
    if not path.exists():
        raise DatasetError(f"{path}: no such file or directory")
    if idl.find_idl_files(path):
        dataset = idl.read_idl(path)
    else:
        dataset = _read_file(path, classes) if path.is_file() else _read_directory(path, classes)
    if not any(dataset.splits.values()):
        raise DatasetError(f"{path} contains no labeled images")
    if not is_sequence:
        return dataset
    splits = {name: link_previous_frames(samples) for name, samples in dataset.splits.items()}
    return replace(dataset, splits=splits, default_model="video")


def _read_json_labels(path: Path) -> list[ImageAnnotations]:
    content = read_json(path)
    if isinstance(content, list):
        return label_studio.parse_label_studio(path, content)
    if isinstance(content, dict) and "shapes" in content:
        return [labelme.parse_labelme(path, content)]
    return coco.parse_coco(path, content)


_BENCHMARK_READERS: list[tuple[Callable[[Path], object], Callable[[Path], Dataset]]] = [
    (shanghaitech.is_shanghaitech, shanghaitech.read_shanghaitech),
    (ucf.is_ucf, ucf.read_ucf),
    (jhu.is_jhu, jhu.read_jhu),
    (nwpu.is_nwpu, nwpu.read_nwpu),
    (mall.is_mall, mall.read_mall),
    (scut_head.detect_part, scut_head.read_scut_head),
]
_READERS_BY_SUFFIX = {
    ".csv": csv_labels.read_csv_labels,
    ".tsv": csv_labels.read_csv_labels,
    ".xml": cvat.read_cvat,
    ".json": _read_json_labels,
}
_LABEL_SUFFIXES = {".mat", ".txt", ".idl", *_READERS_BY_SUFFIX}
_LABEL_DIRECTORY_NAMES = {"labels", "ground-truth", "ground_truth", "annotations", "gt", "jsons"}


def find_benchmark_reader(directory: Path) -> Callable[[Path], Dataset] | None:
    """Return the reader of the published benchmark whose layout `directory` has, if any."""
    return next((read for matches, read in _BENCHMARK_READERS if matches(directory)), None)


def _read_file(path: Path, classes: Collection[str]) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == ".txt":
        return nwpu_text.read_ground_truth(path)
    if suffix not in _READERS_BY_SUFFIX:
        suffixes = ", ".join(_READERS_BY_SUFFIX)
        raise DatasetError(f"{path}: expected a directory, or a {suffixes}, .idl or .txt file")
    return build_dataset(path, _READERS_BY_SUFFIX[suffix](path), classes)


def _read_directory(directory: Path, classes: Collection[str]) -> Dataset:
    if read_benchmark := find_benchmark_reader(directory):
        return read_benchmark(directory)
    if (directory / "annotations.xml").is_file():  # the file name in CVAT's exports
        return build_dataset(directory, cvat.read_cvat(directory / "annotations.xml"), classes)
    if label_paths := labelme.find_label_files(directory):
        images = [image for path in label_paths for image in _read_json_labels(path)]
        return build_dataset(directory, _assign_directory_splits(directory, images), classes)
    if voc.find_annotation_files(directory):
        return voc.read_voc(directory, classes)
    images = yolo.read_yolo(directory) or _read_split_directories(directory)
    return build_dataset(directory, images, classes) if images else _read_negatives(directory)


def _read_split_directories(directory: Path) -> list[ImageAnnotations]:
    """Read Roboflow's layout: a subdirectory per split, each with COCO or Pascal VOC labels."""
    images: list[ImageAnnotations] = []
    for subdirectory in sorted(directory.absolute().glob("[!.]*/")):
        if (coco_path := subdirectory / "_annotations.coco.json").is_file():
            subset = [
                replace(image, candidate_paths=[str(subdirectory / image.candidate_paths[0])])
                for image in coco.parse_coco(coco_path, read_json(coco_path))
            ]
        else:
            subset = voc.read_voc_annotations(subdirectory)
        if subset and not infer_split(subdirectory.name):
            raise DatasetError(
                f"{subdirectory} contains labels, but its name does not start with train, val "
                "or test; rename it, or pass it as the dataset"
            )
        images += [replace(image, split=infer_split(subdirectory.name)) for image in subset]
    return images


def _assign_directory_splits(
    directory: Path, images: list[ImageAnnotations]
) -> list[ImageAnnotations]:
    """Keep `val/` and `test/` subdirectories out of the training split."""
    for image in images:
        parents = Path(image.candidate_paths[0]).parents
        subdirectory = next((path for path in parents if path.parent == directory.absolute()), None)
        if subdirectory and subdirectory.name.lower() in ("val", "valid", "validation", "test"):
            image.split = infer_split(subdirectory.name)
    return images


def _read_negatives(directory: Path) -> Dataset:
    """Read images without objects. Labels in an unknown layout must not pass as negatives."""
    if _is_image_directory_of_dataset(directory.resolve()):
        raise DatasetError(
            f"{directory} contains only the images of a dataset; pass its parent directory, or "
            "the label file"
        )
    for path in directory.rglob("[!.]*"):
        is_documentation = path.stem.upper() in ("README", "LICENSE", "LICENCE")
        if path.suffix.lower() in _LABEL_SUFFIXES and not is_documentation:
            raise DatasetError(
                f"{directory} appears to contain labels ({path.relative_to(directory)}) in an "
                "unknown layout; pass the label file, or the subdirectory with the dataset"
            )
    samples = [Sample(path.stem, path, np.empty((0, 2))) for path in find_images(directory)]
    return Dataset(directory.resolve().name, {ALL_SPLIT: samples})


def _is_image_directory_of_dataset(directory: Path) -> bool:
    has_sibling_labels = any(
        sibling.name.lower() in _LABEL_DIRECTORY_NAMES
        or sibling.suffix.lower() in _READERS_BY_SUFFIX
        for candidate in (directory, directory.parent)
        if candidate.name.startswith(("images", "JPEGImages"))
        for sibling in candidate.parent.iterdir()
    )
    parent = directory.parent
    return has_sibling_labels or mall.is_mall(parent) or bool(idl.find_idl_files(parent))
