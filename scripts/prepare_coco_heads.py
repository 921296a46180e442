"""Build the COCO datasets of recipes/multitask.toml from COCO 2017 and its labels in YOLO format.

    python scripts/prepare_coco_heads.py IMAGES BOX_LABELS KEYPOINT_LABELS OUTPUT_DIRECTORY

The first three directories each hold `train2017` and `val2017`. Head boxes are derived from the
person boxes and keypoints by a heuristic. A person whose head cannot be located becomes an ignore
region, and a body without a visible head is background.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from headcount.core.filesystem import write_atomically
from headcount.media.file_discovery import find_images

FloatArray = NDArray[np.float64]

# COCO boxes about a dozen people at most and labels the rest as a crowd, which YOLO files omit.
MAX_PERSON_COUNT = 11
SMALL_IMAGE_SIDE = 256  # of a square with the same area
MIN_SMALL_HEAD_SIZE = 6  # a downscaled image needs one head of this size
FACE, EARS, SHOULDERS, WRISTS, HIPS = (
    slice(*indices) for indices in ((0, 5), (3, 5), (5, 7), (9, 11), (11, 13))
)
HEAD_HALF_EXTENT = np.array([0.47, 0.56])  # in head sizes
# The last digits of the image ids that are held out, for validation and testing.
HELD_OUT_VAL_SUFFIXES, HELD_OUT_EMPTY_SUFFIXES = ("0", "1", "2"), ("00", "01")


class Label(NamedTuple):
    box: FloatArray
    is_ignored: bool


def read_person_rows(path: Path) -> list[FloatArray]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [np.array(line.split()[1:], float) for line in lines if line.split()[0] == "0"]


def select_keypoints(keypoints: FloatArray, group: slice) -> FloatArray:
    """Return the labeled (x, y) of `group`, from COCO's 17 rows of x, y, visibility."""
    return keypoints[group][keypoints[group, 2] > 0, :2]


def derive_label(person_box: FloatArray, keypoints: FloatArray) -> Label | None:
    left, top, right, bottom = person_box
    is_upright = bottom - top >= 1.5 * (right - left)
    upper_body = np.array([left, top, right, top + (bottom - top) * (0.4 if is_upright else 1)])
    face, shoulders, hips = (select_keypoints(keypoints, g) for g in (FACE, SHOULDERS, HIPS))
    if not keypoints[:, 2].any() or (len(face) == 1 and not len(shoulders)):
        return Label(upper_body, is_ignored=True)
    torso_length = 0.0
    if len(shoulders) and len(hips):
        torso_length = float(np.linalg.norm(shoulders.mean(axis=0) - hips.mean(axis=0)))
    if len(face):
        return locate_head_from_face(person_box, keypoints, torso_length)
    return locate_head_from_behind(person_box, keypoints, torso_length) if len(shoulders) else None


def locate_head_from_face(
    person_box: FloatArray, keypoints: FloatArray, torso_length: float
) -> Label:
    face, ears, shoulders = (select_keypoints(keypoints, g) for g in (FACE, EARS, SHOULDERS))
    center = (face.min(axis=0) + face.max(axis=0)) / 2
    if len(ears):
        center = (center + ears.mean(axis=0)) / 2
    # Foreshortening only shortens an estimate, so the largest is used.
    size = max(
        np.ptp(face, axis=0).max() * (2.8, 1.7, 1.35)[len(ears)],
        (person_box[2:] - person_box[:2]).max() / 9,
        0.36 * torso_length,
    )
    if len(shoulders):
        neck_length = np.linalg.norm(shoulders.mean(axis=0) - center)
        size = max(size, neck_length * (0.9 if len(shoulders) == 2 else 0.72))
    center[1] -= 0.08 * size
    top_distance = center[1] - person_box[1]
    if 0.35 * size < top_distance < 0.9 * size:  # the person box ends at the top of the head
        size = np.sqrt(size * top_distance / 0.55)
    return create_head_label(center, size)


def locate_head_from_behind(
    person_box: FloatArray, keypoints: FloatArray, torso_length: float
) -> Label | None:
    """The head fills the space above the shoulders, if that has a plausible height."""
    left, top, right, bottom = person_box
    shoulders, wrists = (select_keypoints(keypoints, group) for group in (SHOULDERS, WRISTS))
    height = shoulders[:, 1].mean() - top
    shoulder_width = np.linalg.norm(np.ptp(shoulders, axis=0))
    expected_height = max(0.42 * torso_length, 0.6 * shoulder_width, (bottom - top) / 8)
    if height < 0.45 * expected_height:
        return None
    has_raised_hand = (wrists[:, 1] < top + 0.6 * height).any()
    if len(shoulders) < 2 or has_raised_hand or not 0.75 < height / expected_height < 1.7:
        return Label(np.array([left, top, right, top + height + 0.3 * expected_height]), True)
    size = 0.72 * height
    return create_head_label(np.array([shoulders[:, 0].mean(), top + 0.55 * size]), size)


def create_head_label(center: FloatArray, size: float) -> Label:
    half_extent = size * HEAD_HALF_EXTENT
    return Label(np.concatenate([center - half_extent, center + half_extent]), is_ignored=False)


def derive_labels(
    person_rows: list[FloatArray], pose_rows: list[FloatArray], image_size: tuple[int, int]
) -> list[Label]:
    labels = []
    for row in person_rows:
        pose = min(pose_rows, key=lambda pose: abs(pose[:4] - row).max(), default=None)
        keypoints = np.zeros((17, 3))
        if pose is not None and abs(pose[:4] - row).max() < 0.005:
            keypoints = pose[4:].reshape(17, 3) * (*image_size, 1)
        center, size = row.reshape(2, 2) * image_size
        labels.append(
            derive_label(np.concatenate([center - size / 2, center + size / 2]), keypoints)
        )
    return [label for label in labels if label]


def write_image(image: Image.Image, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        image.convert("RGB").save(temporary_path, "WEBP", quality=78)


def prepare_split(split: str, name: str, directories: list[Path]) -> None:
    """Write `name`.json with its images, and for train2017 the images without people."""
    image_directory, box_directory, keypoint_directory, output_directory = directories
    is_small = split == "train2017"
    images, annotations = [], []
    for path in find_images(image_directory / split):
        person_rows = read_person_rows(box_directory / split / f"{path.stem}.txt")
        pose_rows = read_person_rows(keypoint_directory / split / f"{path.stem}.txt")
        image = Image.open(path)
        if is_small:
            scale = SMALL_IMAGE_SIDE / (image.width * image.height) ** 0.5
            image = image.resize((round(image.width * scale), round(image.height * scale)))
        if is_small and not person_rows and not path.stem.endswith(HELD_OUT_EMPTY_SUFFIXES):
            write_image(image, output_directory / f"{name}-empty" / f"{path.stem}.webp")
        labels = derive_labels(person_rows, pose_rows, image.size)
        head_areas = [(box[2:] - box[:2]).prod() for box, is_ignored in labels if not is_ignored]
        is_usable = not path.stem.endswith(HELD_OUT_VAL_SUFFIXES)
        if is_small:
            is_usable = max(head_areas, default=0) >= MIN_SMALL_HEAD_SIZE**2
        if not is_usable or not 0 < len(person_rows) <= MAX_PERSON_COUNT:
            continue
        image_id, file_name = int(path.stem), f"{name}/{path.stem}.webp"
        write_image(image, output_directory / file_name)
        images.append({"id": image_id, "file_name": file_name})
        for box, is_ignored in labels:
            bbox = np.concatenate([box[:2], box[2:] - box[:2]]).round(1).tolist()
            annotations.append(
                {"image_id": image_id, "category_id": 1, "bbox": bbox, "iscrowd": int(is_ignored)}
            )
    categories = [{"id": 1, "name": "head"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    with write_atomically(output_directory / f"{name}.json") as temporary_path:
        temporary_path.write_text(json.dumps(document))


if __name__ == "__main__":
    for split_name, dataset_name in (("val2017", "coco-heads"), ("train2017", "coco-small")):
        prepare_split(split_name, dataset_name, [Path(argument) for argument in sys.argv[1:]])
