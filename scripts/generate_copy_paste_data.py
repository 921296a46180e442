"""Copy-paste augmentation: paste people from a head box dataset onto background images.

    python scripts/generate_copy_paste_data.py HEAD_DATASET BACKGROUND_DIRECTORY OUTPUT_DIRECTORY

The output is a YOLO dataset. It decorrelates large heads from the scenes of HEAD_DATASET. Each
image also gets a pasted distractor without a head, so that blending artifacts do not predict heads.
"""

import io
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from headcount.core.array_types import Boxes, FloatMap, ImageArray, ImageSize, get_image_size
from headcount.core.box_ops import (
    compute_box_areas,
    compute_box_centers,
    compute_box_sizes,
    compute_containment_mask,
)
from headcount.core.filesystem import write_atomically
from headcount.datasets import read_dataset
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image

OUTPUT_SIZE, MIN_SOURCE_HEAD_SIZE, PASTED_HEAD_SIZE_RANGE = 432, 55, (20, 120)  # in pixels
GRABCUT_SIZE = 96
# A patch shows head and shoulders. These are added to the head box, in head widths and heights.
PATCH_MARGINS = np.array([-0.9, -0.2, 0.9, 1.3])
PATCH_SCALE = 1 + PATCH_MARGINS[2:] - PATCH_MARGINS[:2]


def segment_person(patch: ImageArray) -> FloatMap:
    """Return an alpha matte from GrabCut, initialized with a head-and-shoulders template."""
    resized = cv2.resize(patch, (GRABCUT_SIZE, GRABCUT_SIZE), interpolation=cv2.INTER_AREA)
    y, x = (np.indices((GRABCUT_SIZE, GRABCUT_SIZE)) + 0.5) / GRABCUT_SIZE
    x, y = (x - 0.5) * PATCH_SCALE[0], y * PATCH_SCALE[1] + PATCH_MARGINS[1]
    head_distance = np.hypot(x, y - 0.5)
    is_body = (y > 0.8) & (abs(x) < np.minimum(1.25, 0.4 + 2 * (y - 0.8)))
    is_foreground = (head_distance < 0.36) | (is_body & (abs(x) < 0.3))
    labels = np.select(
        [is_foreground, (head_distance < 0.5) | is_body, head_distance < 0.65],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    cv2.grabCut(resized, labels, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    person_mask = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
    return cv2.GaussianBlur(person_mask, (0, 0), 0.6)


def find_patch_boxes(head_boxes: Boxes, image_size: ImageSize) -> Boxes:
    """Return the patches of large heads that are inside the image and contain no other head."""
    large_boxes = head_boxes[compute_box_areas(head_boxes) > MIN_SOURCE_HEAD_SIZE**2]
    margins = PATCH_MARGINS * np.tile(compute_box_sizes(large_boxes), 2)
    patch_boxes, centers = (
        np.rint(large_boxes + margins).astype(int),
        compute_box_centers(head_boxes),
    )
    is_inside = (patch_boxes == patch_boxes.clip(0, image_size.xyxy)).all(axis=1)
    is_isolated = [compute_containment_mask(centers, box[None]).sum() == 1 for box in patch_boxes]
    return patch_boxes[is_inside & is_isolated]


def paste_patch(image: ImageArray, patch: ImageArray, alpha: FloatMap, box: Boxes) -> None:
    left, top, right, bottom = box.astype(int)
    patch = cv2.resize(patch, (right - left, bottom - top), interpolation=cv2.INTER_AREA)
    alpha = cv2.resize(alpha, get_image_size(patch))[..., None]
    region = image[top:bottom, left:right]
    region[:] = alpha * patch + (1 - alpha) * region


def sample_paste_box(patch: ImageArray, rng: np.random.Generator) -> Boxes:
    width = np.exp(rng.uniform(*np.log(PASTED_HEAD_SIZE_RANGE))) * PATCH_SCALE[0]
    size = np.minimum(np.multiply(get_image_size(patch), width / patch.shape[1]), OUTPUT_SIZE)
    origin = rng.random(2) * (OUTPUT_SIZE - size)
    return np.concatenate([origin, origin + size])


def sample_background(paths: list[Path], rng: np.random.Generator) -> ImageArray:
    image = read_image(rng.choice(paths))
    scale = OUTPUT_SIZE * rng.uniform(1.01, 2.5) / min(image.shape[:2])
    image = cv2.resize(image, None, fx=scale, fy=scale)
    top, left = rng.integers(np.subtract(image.shape[:2], OUTPUT_SIZE))
    return image[top : top + OUTPUT_SIZE, left : left + OUTPUT_SIZE]


def generate_dataset(
    dataset_path: Path, background_directory: Path, output_directory: Path
) -> None:
    rng, background_paths = np.random.default_rng(0), find_images(background_directory)
    background_paths = background_paths[: len(background_paths) * 9 // 10]  # the training split
    for sample in read_dataset(dataset_path).get_split("trainval")[1]:
        if not (compute_box_areas(sample.boxes) > MIN_SOURCE_HEAD_SIZE**2).any():
            continue
        source_image = read_image(sample.require_image_path())
        patch_boxes = rng.permutation(find_patch_boxes(sample.boxes, get_image_size(source_image)))
        for index, (left, top, right, bottom) in enumerate(patch_boxes[:2]):
            image, patch = (
                sample_background(background_paths, rng),
                source_image[top:bottom, left:right],
            )
            alpha, box = segment_person(patch), sample_paste_box(patch, rng)
            distractor = sample_background(background_paths, rng)
            distractor_alpha = np.rot90(alpha, rng.integers(1, 4))
            paste_patch(image, distractor, distractor_alpha, sample_paste_box(patch, rng))
            paste_patch(image, patch, alpha, box)
            head_size = (box[2:] - box[:2]) / PATCH_SCALE
            head_center = box[:2] + (0.5 - PATCH_MARGINS[:2]) * head_size
            name = f"{sample.name}-{index}"
            Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=95)
            with write_atomically(output_directory / "images" / f"{name}.jpg") as temporary_path:
                temporary_path.write_bytes(buffer.getvalue())
            with write_atomically(output_directory / "labels" / f"{name}.txt") as temporary_path:
                label = np.concatenate([head_center, head_size]) / OUTPUT_SIZE
                np.savetxt(temporary_path, [[0, *label]], "%g")


if __name__ == "__main__":
    generate_dataset(*map(Path, sys.argv[1:]))
