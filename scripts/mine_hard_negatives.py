"""Save crops around a detector's false positives in images without people.

    python scripts/mine_hard_negatives.py MODEL OUTPUT_DIRECTORY NEGATIVE_DIRECTORY...

Random crops rarely contain an image's few head-like objects. The last tenth of each directory is
its validation split, and is skipped.
"""

import io
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from headcount.core.array_types import get_image_size
from headcount.core.filesystem import write_atomically
from headcount.inference.loading import load_predictor
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image

CROP_SIZE, MAX_SHORT_SIDE = 432, 720  # in pixels
MIN_SCORE, MAX_CROPS_PER_IMAGE = 0.28, 3


def mine_hard_negatives(model: str, output_directory: Path, input_directories: list[Path]) -> None:
    predictor, rng = load_predictor(model), np.random.default_rng(0)
    for image_paths in map(find_images, input_directories):
        for image_path in image_paths[: len(image_paths) * 9 // 10]:
            image = read_image(image_path)
            scale = rng.uniform(CROP_SIZE, MAX_SHORT_SIDE) / min(image.shape[:2])
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            detections = predictor.predict_image(image).candidate_detections
            centers = detections.points[detections.scores >= MIN_SCORE][:MAX_CROPS_PER_IMAGE]
            max_origin = np.subtract(get_image_size(image), CROP_SIZE)
            for index, center in enumerate(centers):
                left, top = (center - CROP_SIZE / 2).clip(0, max_origin).astype(int)
                crop = Image.fromarray(image[top : top + CROP_SIZE, left : left + CROP_SIZE])
                crop.save(buffer := io.BytesIO(), "JPEG", quality=95)
                output_path = output_directory / f"{image_path.stem}-{index}.jpg"
                with write_atomically(output_path) as temporary_path:
                    temporary_path.write_bytes(buffer.getvalue())


if __name__ == "__main__":
    mine_hard_negatives(sys.argv[1], Path(sys.argv[2]), [*map(Path, sys.argv[3:])])
