"""YOLO: a text file per image, with a box or polygon per line in fractions of the image size."""

import logging
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from headcount.datasets.annotations import (
    Annotation,
    ImageAnnotations,
    compute_bounding_box,
    infer_split,
)
from headcount.datasets.parsing import parse_floats, read_lines, read_text
from headcount.errors import DatasetError
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image_size

logger = logging.getLogger(__name__)

_MAX_NORMALIZED_VALUE = 1.5  # a shape may extend past the image border


class _Subset(NamedTuple):
    name: str
    image_directory: Path
    label_directory: Path

    def is_complete(self) -> bool:
        return self.image_directory.is_dir() and (
            self.label_directory.is_dir() or _has_adjacent_labels(self.image_directory)
        )


def read_yolo(directory: Path) -> list[ImageAnnotations]:
    """Return no images if `directory` has no YOLO layout."""
    if not (subsets := _find_subsets(directory)):
        return []
    config = _read_config(directory)
    splits = _assign_splits(subsets, config)
    root_subset = _Subset("", directory / "images", directory / "labels")
    if not splits and all(
        subset.image_directory.parent == root_subset.image_directory for subset in subsets
    ):
        subsets = [root_subset]  # `images/` merely has subdirectories
    class_names = _read_class_names(directory, config)
    label_paths = {subset: _find_label_files(subset) for subset in subsets}
    _check_all_labels_are_used(directory, label_paths)
    return [
        ImageAnnotations(
            str(label_path),
            [str(image_path.absolute())],
            annotations=_read_shapes(image_path, label_path, class_names, "kpt_shape" in config),
            split=splits.get(subset),
        )
        for subset in subsets
        for image_path, label_path in label_paths[subset].items()
    ]


def _find_subsets(directory: Path) -> list[_Subset]:
    """Find `NAME/images`, `images/NAME` or CVAT's `obj_NAME_data`; otherwise a single subset."""
    candidates = [
        _Subset(entry.name, entry / "images", entry / "labels")
        for entry in directory.glob("[!.]*/")
    ]
    for name in {
        entry.name for kind in ("images", "labels") for entry in directory.glob(f"{kind}/[!.]*/")
    }:
        candidates.append(_Subset(name, directory / "images" / name, directory / "labels" / name))
    for path in directory.glob("obj_*_data/"):
        candidates.append(_Subset(path.name.removeprefix("obj_").removesuffix("_data"), path, path))
    if subsets := sorted(subset for subset in candidates if subset.is_complete()):
        for subset in sorted(set(candidates) - set(subsets)):
            if infer_split(subset.name) or subset.label_directory.is_dir():
                logger.warning(
                    "%s: skipped %s, which lacks images or labels", directory, subset.name
                )
        return subsets
    root_subset = _Subset("", directory / "images", directory / "labels")
    if root_subset.is_complete():
        return [root_subset]
    # labelImg and Darknet keep each label file beside its image, in any directory.
    if not _has_adjacent_labels(directory):
        return []
    names = sorted({path.relative_to(directory).parts[0] for path in find_images(directory)})
    if any(infer_split(name) and (directory / name).is_dir() for name in names):
        return [_Subset(name, directory / name, directory / name) for name in names]
    return [_Subset("", directory, directory)]


def _has_adjacent_labels(image_directory: Path) -> bool:
    return any(path.with_suffix(".txt").is_file() for path in find_images(image_directory))


def _assign_splits(subsets: list[_Subset], config: dict[str, Any]) -> dict[_Subset, str]:
    """Map every subset to a split by its name or the YAML file, or map none."""
    configured_splits = _get_configured_splits(config)
    splits: dict[_Subset, str] = {}
    for subset in subsets:
        split = infer_split(subset.name) or configured_splits.get(subset.name)
        for other, other_split in splits.items():
            if other_split == split and not {subset.name, other.name} <= configured_splits.keys():
                raise DatasetError(
                    f"both {other.image_directory} and {subset.image_directory} match the "
                    f"{split} split; rename one, or list both in data.yaml"
                )
        if split:
            splits[subset] = split
    for subset in subsets:
        if splits and subset not in splits:
            raise DatasetError(
                f"the subset {subset.name!r} ({subset.image_directory}) belongs to no split; start "
                "its name with train, val or test, or list it under one of them in data.yaml"
            )
    return splits


def _get_configured_splits(config: dict[str, Any]) -> dict[str, str]:
    """Map subset names to splits, from entries such as `val: images/NAME` or `val: NAME.txt`."""
    splits: dict[str, str] = {}
    for split in ("train", "val", "test"):
        entries = config.get(split) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = PurePosixPath(str(entry).replace("\\", "/"))
            name = path.parent.name if path.name == "images" else path.name.removesuffix(".txt")
            splits.setdefault(name, split)
    splits.pop("", None)  # `images` alone is not a subset
    return splits


def _find_label_files(subset: _Subset) -> dict[Path, Path]:
    """Map each image to its label file, in `label_directory` or beside the image."""
    label_paths = {}
    for image_path in find_images(subset.image_directory):
        adjacent_path = image_path.with_suffix(".txt")
        label_path = subset.label_directory / adjacent_path.relative_to(subset.image_directory)
        if not label_path.is_file():
            label_path = adjacent_path
        elif adjacent_path.is_file() and read_text(adjacent_path) != read_text(label_path):
            raise DatasetError(
                f"{image_path} has two label files, {label_path} and {adjacent_path}"
            )
        label_paths[image_path] = label_path
    return label_paths


def _check_all_labels_are_used(
    directory: Path, label_paths: dict[_Subset, dict[Path, Path]]
) -> None:
    """Reject a misnamed label file, which would turn its image into a negative."""
    candidates = {*directory.glob("labels/[!.]*.txt")}
    for subset in label_paths:
        for subset_directory in (subset.image_directory, subset.label_directory):
            candidates.update(subset_directory.rglob("[!.]*.[tT][xX][tT]"))
    for subset_paths in label_paths.values():
        candidates -= {*subset_paths.values(), *(file.with_suffix(".txt") for file in subset_paths)}
    for path in sorted(candidates):
        if not path.stem.upper().startswith(("CLASSES", "README", "LICENSE")):
            raise DatasetError(
                f"{path} has no image with the same name in its subset; "
                "the labels of NAME.jpg must be in NAME.txt, with a lowercase suffix"
            )


def _read_config(directory: Path) -> dict[str, Any]:
    """Return the first YAML file that has class names."""
    for path in sorted([*directory.glob("[!.]*.yaml"), *directory.glob("[!.]*.yml")]):
        try:
            config = yaml.safe_load(read_text(path))
        except yaml.YAMLError as error:
            raise DatasetError(f"{path}: {error}") from None
        if isinstance(config, dict) and isinstance(config.get("names"), list | dict):
            return config
    return {}


def _read_class_names(directory: Path, config: dict[str, Any]) -> dict[int, str]:
    if names := config.get("names"):
        indexed_names = enumerate(names) if isinstance(names, list) else names.items()
        return {index: str(name) for index, name in indexed_names}
    names_path = min([*directory.glob("obj.names"), *directory.rglob("classes.txt")], default=None)
    return dict(enumerate(name for _, name in read_lines(names_path))) if names_path else {}


def _read_shapes(
    image_path: Path, label_path: Path, class_names: dict[int, str], has_keypoints: bool
) -> list[Annotation]:
    if not label_path.is_file():  # by the format's definition, the image has no objects
        return []
    width, height = read_image_size(image_path)
    annotations = []
    for location, line in read_lines(label_path):
        class_index, *values = parse_floats(location, line.split())
        has_track_id = len(values) == 5 and values[4].is_integer()
        if has_keypoints or has_track_id:
            values = values[:4]
        if not class_index.is_integer() or len(values) < 4 or len(values) % 2:
            raise DatasetError(
                f"{location}: expected `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...`, "
                f"got {line[:60]!r}"
            )
        if max(values) > _MAX_NORMALIZED_VALUE:
            raise DatasetError(
                f"{location}: expected fractions of the image size, not pixels; got {max(values):g}"
            )
        x1, y1, x2, y2 = _compute_normalized_box(values)
        label = class_names.get(int(class_index), str(int(class_index)))
        annotations.append(Annotation(label, (x1 * width, y1 * height, x2 * width, y2 * height)))
    return annotations


def _compute_normalized_box(values: list[float]) -> list[float]:
    if len(values) > 4:
        return compute_bounding_box(list(zip(values[::2], values[1::2], strict=True)))
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
