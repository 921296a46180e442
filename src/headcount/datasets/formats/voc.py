"""Pascal VOC: an XML file of boxes per image, and optional split lists in `ImageSets/Main`."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from headcount.datasets.annotations import (
    Annotation,
    ImageAnnotations,
    build_dataset,
    compute_rotated_bounding_box,
)
from headcount.datasets.parsing import parse_floats, read_lines, read_xml
from headcount.datasets.sample import ALL_SPLIT, Dataset, Sample
from headcount.errors import DatasetError
from headcount.media.file_discovery import find_images, get_natural_sort_key

logger = logging.getLogger(__name__)

_SPLITS_BY_LIST_NAME = {
    "train": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "trainval": "trainval",
    "test": "test",
}


def find_annotation_files(directory: Path) -> list[Path]:
    paths = [*directory.glob("[Aa]nnotations/**/[!.]*.xml")] or [*directory.glob("[!.]*.xml")]
    return sorted(paths, key=get_natural_sort_key)


def read_voc(directory: Path, classes: Collection[str] | None) -> Dataset:
    """Read the objects of `classes`, or of every class if it is None."""
    images = read_voc_annotations(directory)
    if classes is None:
        classes = {annotation.label for image in images for annotation in image.annotations}
    dataset = build_dataset(directory, images, classes)
    splits = _read_split_lists(directory, dataset.splits[ALL_SPLIT])
    return replace(dataset, splits=splits or dataset.splits)


def read_voc_annotations(directory: Path) -> list[ImageAnnotations]:
    """Match images by file stem, because the name and size in the XML are often wrong."""
    if not (annotation_paths := find_annotation_files(directory)):
        return []
    candidates = (directory / "JPEGImages", directory / "images")
    image_directory = next((path for path in candidates if path.is_dir()), directory)
    paths_by_stem: dict[str, list[Path]] = {}
    for image_path in find_images(image_directory.absolute()):
        paths_by_stem.setdefault(image_path.stem, []).append(image_path)
    images = []
    for path in annotation_paths:
        annotations, matches = _read_objects(path), paths_by_stem.get(path.stem, [])
        if len(matches) != 1:
            raise DatasetError(
                f"{path}: expected one image named {path.stem} in {image_directory}, "
                f"got {len(matches)} images"
            )
        images.append(ImageAnnotations(str(path), [str(matches[0])], annotations=annotations))
    return images


def _read_split_lists(directory: Path, samples: list[Sample]) -> dict[str, list[Sample]]:
    samples_by_name = {sample.name: sample for sample in samples}
    list_paths = {path.stem.lower(): path for path in directory.glob("ImageSets/Main/*.txt")}
    splits: dict[str, list[Sample]] = {}
    for list_name, split in _SPLITS_BY_LIST_NAME.items():
        for location, line in read_lines(list_paths[list_name]) if list_name in list_paths else ():
            if (sample := samples_by_name.get(line.rpartition("/")[2])) is None:
                raise DatasetError(f"{location}: there is no annotation file {line}.xml")
            splits.setdefault(split, []).append(sample)
    if "trainval" in splits and "train" not in splits:
        validation_samples = set(splits.get("val", []))
        splits["train"] = [
            trainval_sample
            for trainval_sample in splits["trainval"]
            if trainval_sample not in validation_samples
        ]
    if splits and (unlisted_samples := set(samples).difference(*splits.values())):
        logger.warning(
            "%s: skipped %d labeled images that are in no train, val or test list",
            directory / "ImageSets" / "Main",
            len(unlisted_samples),
        )
    return splits


def _read_objects(path: Path) -> list[Annotation]:
    root = read_xml(path)
    if root.tag != "annotation":
        raise DatasetError(
            f"{path}: expected Pascal VOC's root element <annotation>, got <{root.tag}>"
        )
    return [
        Annotation(
            element.findtext("name", "").strip(),
            _parse_box(f"{path}, box of object {number}", element),
            is_ignored=element.findtext("difficult", "").strip() == "1",
        )
        for number, element in enumerate(root.findall("object"), 1)
    ]


def _parse_box(location: str, element: Element) -> Sequence[float]:
    if (bndbox := element.find("bndbox")) is None:
        raise DatasetError(f"{location}: expected a <bndbox> element")
    box = parse_floats(
        location, (bndbox.findtext(tag, "") for tag in ("xmin", "ymin", "xmax", "ymax"))
    )
    for attribute in element.iter("attribute"):  # CVAT's extension of the format
        if attribute.findtext("name") == "rotation":
            (degrees,) = parse_floats(location, [attribute.findtext("value", "")])
            return compute_rotated_bounding_box(box, degrees)
    return box
