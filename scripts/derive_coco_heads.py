"""Derive Pascal VOC head boxes from COCO person keypoints in YOLO format.

    python scripts/derive_coco_heads.py IMAGES BOX_LABELS KEYPOINT_LABELS OUTPUT_DIRECTORY

The boxes are computed by a heuristic. A person with fewer than two face keypoints becomes a
`difficult` box, which training ignores.
"""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from headcount.core.filesystem import write_atomically
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image_size

# COCO boxes about a dozen people at most and labels the rest as a crowd, which YOLO files omit.
MAX_PERSON_COUNT = 9
FACE_KEYPOINTS, EAR_KEYPOINTS, SHOULDER_KEYPOINTS = slice(0, 5), slice(3, 5), slice(5, 7)

FloatArray = NDArray[np.float64]


def read_person_rows(path: Path) -> list[FloatArray]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [np.array(line.split()[1:], float) for line in lines if line.split()[0] == "0"]


def estimate_head_box(keypoints: FloatArray, person_height: float) -> FloatArray | None:
    """`keypoints` are COCO's 17 rows of x, y, visibility, in pixels."""
    face, ears, shoulders = (
        keypoints[group][keypoints[group, 2] > 0, :2]
        for group in (FACE_KEYPOINTS, EAR_KEYPOINTS, SHOULDER_KEYPOINTS)
    )
    if len(face) < 2:
        return None
    size = max(np.ptp(face, axis=0).max() * (1.35 if len(ears) == 2 else 1.7), person_height / 9)
    if len(shoulders):
        size = max(size, 0.9 * np.linalg.norm(shoulders.mean(axis=0) - face.mean(axis=0)))
    center = (face.min(axis=0) + face.max(axis=0)) / 2
    if len(ears):
        center = (center + ears.mean(axis=0)) / 2
    center[1] -= 0.1 * size
    return np.concatenate([center - size / 2, center + size / 2])


def add_voc_object(root: ElementTree.Element, box: FloatArray, is_difficult: bool) -> None:
    element = ElementTree.SubElement(root, "object")
    ElementTree.SubElement(element, "name").text = "head"
    ElementTree.SubElement(element, "difficult").text = str(int(is_difficult))
    box_element = ElementTree.SubElement(element, "bndbox")
    for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True):
        ElementTree.SubElement(box_element, tag).text = f"{value:.1f}"


def convert_dataset(
    image_directory: Path, box_directory: Path, keypoint_directory: Path, output_directory: Path
) -> None:
    for image_path in find_images(image_directory):
        person_boxes = read_person_rows(box_directory / f"{image_path.stem}.txt")
        poses = read_person_rows(keypoint_directory / f"{image_path.stem}.txt")
        if not 0 < len(person_boxes) <= MAX_PERSON_COUNT:
            continue
        width, height = read_image_size(image_path)
        root = ElementTree.Element("annotation")
        for person_box in person_boxes:
            pose = next(
                (row for row in poses if np.allclose(row[:4], person_box, atol=0.005)), None
            )
            center, size = person_box.reshape(2, 2) * (width, height)
            keypoints = np.zeros((17, 3)) if pose is None else pose[4:].reshape(17, 3)
            head_box = estimate_head_box(keypoints * (width, height, 1), size[1])
            body_box = np.concatenate([center - size / 2, center + size / 2])
            add_voc_object(root, body_box if head_box is None else head_box, head_box is None)
        with write_atomically(output_directory / f"{image_path.stem}.xml") as temporary_path:
            ElementTree.ElementTree(root).write(temporary_path)
        with write_atomically(output_directory / image_path.name) as temporary_path:
            shutil.copyfile(image_path, temporary_path)


if __name__ == "__main__":
    convert_dataset(*map(Path, sys.argv[1:]))
