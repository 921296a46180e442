"""The merged total of overlapping crops, and of pans, against the count of the whole photo.

python -m benchmarks.merge_accuracy ShanghaiTech [--split train] [--photos 30] [--model M]

Half of the photos come from each part. A photo is cut into 2 to 6 shuffled crops, each with its
own perspective, zoom (0.8 to 1.5), exposure (0.7 to 1.3) and JPEG compression. Its pan is H.264
video that sweeps across and part of the way back, while the perspective and exposure drift.

Two rows separate the model's error from the merging's. `control` counts the whole photo at another
zoom and exposure, with no merging. `labels` merges the crops' ground-truth points, with no model.
"""

import argparse
import math
import tempfile
from pathlib import Path

import cv2
import numpy as np

from headcount.core.array_types import get_image_size
from headcount.core.results import People
from headcount.datasets.loader import read_dataset
from headcount.inference.loading import load_predictor
from headcount.media.image.reader import read_image
from headcount.pipeline.merge import PhotoInput, merge_views
from headcount.pipeline.merge_inputs import open_merge_inputs
from test_support.videos import encode_video
from test_support.views import adjust_exposure, make_people, zoom_image

CROP_GRIDS = [(2, 1), (3, 1), (2, 2), (3, 2)]
PAN_FRAME_COUNT, PAN_FPS = 45, 15
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def expand_corners(image, box, jitter):
    """Move each corner of `box` outward by its `jitter`, a fraction of the box, within the photo.

    The views then cover the photo exactly, and each has its own perspective.
    """
    left, top, right, bottom = box
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    offsets = (2 * UNIT_SQUARE - 1) * jitter * (right - left, bottom - top)
    return (corners + offsets).clip(0, get_image_size(image))


def warp_region(image, corners, output_size):
    """Return the view of the quadrilateral `corners`, and the homography into it."""
    homography = cv2.getPerspectiveTransform(
        np.float32(corners), np.float32(UNIT_SQUARE * output_size)
    )
    view = cv2.warpPerspective(
        image, homography, output_size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return view, homography


def make_crops(image, rng):
    size = np.array(get_image_size(image))
    grid = np.array(CROP_GRIDS[rng.integers(len(CROP_GRIDS))])
    overlap = rng.uniform(0.2, 0.4)
    crop_size, crops = size / (grid - (grid - 1) * overlap), []
    for cell in np.ndindex(*grid):
        origin = cell * crop_size * (1 - overlap)
        box = [*origin, *(origin + crop_size)]
        corners = expand_corners(image, box, rng.uniform(0, 0.15, (4, 2)))
        mean_size = (corners * (2 * UNIT_SQUARE - 1)).sum(axis=0) / 2
        output_size = np.rint(mean_size * sample_zoom(rng)).astype(int).tolist()
        view, homography = warp_region(image, corners, output_size)
        crops.append((vary_exposure(view, rng), homography))
    return [crops[index] for index in rng.permutation(len(crops))]


def sample_zoom(rng):
    return math.exp(rng.uniform(math.log(0.8), math.log(1.5)))


def vary_exposure(image, rng):
    """Also compress the result, as a camera would."""
    image = adjust_exposure(image, rng.uniform(0.7, 1.3))
    _, content = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return cv2.imdecode(content, cv2.IMREAD_COLOR)


def make_pan_frames(image, rng):
    width, height = get_image_size(image)
    frame_width = width * rng.uniform(0.4, 0.55)
    output_size = [2 * round(side / 2) for side in (1.08 * frame_width, height)]
    times = np.linspace(0, 1, PAN_FRAME_COUNT)
    lefts = np.interp(times, [0, 0.65, 1], [0, 1, 0.45]) * (width - frame_width)
    lefts[lefts.argmax()] = width - frame_width
    phases, frames = rng.uniform(0, math.tau, (4, 2)), []
    for time, left in zip(times, lefts, strict=True):
        jitter = 0.04 + 0.04 * np.sin(phases + 5 * time)
        corners = expand_corners(image, [left, 0, left + frame_width, height], jitter)
        view, _ = warp_region(image, corners, output_size)
        frames.append(adjust_exposure(view, 1 + 0.2 * math.sin(phases[0, 0] + 4 * time)))
    return frames


def project_labels(points, view, homography) -> People:
    projected = cv2.perspectiveTransform(points[None], homography)[0]
    size = get_image_size(view)
    return make_people(projected[((projected >= 0) & (projected < size)).all(axis=1)], size)


def measure_errors(sample, predictor, rng, directory):
    """Return the relative error of each method on one photo."""
    image = read_image(sample.image_path)
    expected, crops = len(predictor.count_people(image)), make_crops(image, rng)
    inputs = [PhotoInput("crop", view.copy) for view, _ in crops]
    merged = merge_views(inputs, predictor.count_people)
    labeled_inputs = [
        PhotoInput("crop", view.copy, project_labels(sample.points, view, homography))
        for view, homography in crops
    ]
    merged_labels = merge_views(labeled_inputs, predictor.count_people)
    frames = make_pan_frames(image, rng)
    path = encode_video(directory / "pan.mp4", frames, fps=PAN_FPS, options={"crf": "16"})
    merged_pan = merge_views(open_merge_inputs([path], None), predictor.count_people)
    control = vary_exposure(zoom_image(image, sample_zoom(rng)), rng)
    errors = {
        "crops": len(merged) / expected - 1,
        "pan": len(merged_pan) / expected - 1,
        "control": len(predictor.count_people(control)) / expected - 1,
        "plain sum": sum(len(view.people) for view in merged.views) / expected - 1,
        "labels": len(merged_labels) / len(sample.points) - 1,
    }
    cells = "  ".join(f"{name} {error:+.1%}" for name, error in errors.items())
    unaligned_count = len(merged.unaligned) + len(merged_pan.unaligned)
    print(
        f"{sample.image_path.name:12} {expected:5}  {cells}  unaligned {unaligned_count}",
        flush=True,
    )
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--photos", type=int, default=30)
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    predictor, rows = load_predictor(arguments.model, arguments.threads), []
    with tempfile.TemporaryDirectory() as directory:
        for part_index, part in enumerate(("part_A", "part_B")):
            samples = read_dataset(arguments.dataset / part).splits[arguments.split]
            indices = np.random.default_rng(part_index).permutation(len(samples))
            for index in indices[: arguments.photos // 2]:
                rng = np.random.default_rng([part_index, index])
                rows.append(measure_errors(samples[index], predictor, rng, Path(directory)))
    for name in rows[0]:
        errors = np.array([row[name] for row in rows])
        print(
            f"{name}: mean {abs(errors).mean():.1%}, worst {abs(errors).max():.1%}, "
            f"bias {errors.mean():+.1%}"
        )


if __name__ == "__main__":
    main()
