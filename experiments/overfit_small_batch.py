"""Check that each paper-size network can overfit three crops of real images.

    python experiments/overfit_small_batch.py DATA_DIRECTORY [RECIPE...]

DATA_DIRECTORY contains `part_A` and `SCUT_HEAD_Part_B`. The exported model is scored on copies of
its training crops, which tests the network, loss and decoder together, but not generalization.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from headcount.datasets import read_dataset
from headcount.inference.loading import load_predictor
from headcount.learn.data.size_estimation import estimate_head_sizes
from headcount.learn.engine.train import train
from headcount.learn.recipe import Recipe, load_recipe
from headcount.media.image.reader import read_image

# The step count and learning rate of each recipe.
POINT_SCHEDULES = {
    "topocount": (300, 1e-4),
    "topocount-dice": (300, 1e-4),
    "bayesian": (300, 3e-5),
    "can": (150, 1e-4),
}
BOX_SCHEDULES = {
    "mpsn": (400, 3e-4),
    "mpsn-resnet18": (300, 3e-4),
    "mpsn-vgg16": (150, 1e-4),
    "fchd": (150, 1e-4),
    "mpsn-detr": (400, 1e-4),
}
SCHEDULES = POINT_SCHEDULES | BOX_SCHEDULES
METRIC_NAMES = ("heads", "mae", "f1_large", "ap50")


def write_crops(dataset_path: Path, crop_size: int, head_size: int, directory: Path) -> Path:
    """Crop around each image's central head, scaled to `head_size` px. Return the label file."""
    _, samples = read_dataset(dataset_path).get_split("train")
    samples = [sample for sample in samples if len(sample.points) >= 30][:3]
    has_boxes = samples[0].boxes is not None
    rows = [["image", "x1", "y1", "x2", "y2"] if has_boxes else ["image", "x", "y"]]
    for index, sample in enumerate(samples):
        head_index = np.linalg.norm(sample.points - np.median(sample.points, 0), axis=1).argmin()
        scale = head_size / estimate_head_sizes(sample)[head_index]
        origin = sample.points[head_index] - crop_size / 2 / scale
        image = Image.fromarray(read_image(sample.require_image_path()))
        crop = image.crop((*origin, *(origin + crop_size / scale))).resize((crop_size, crop_size))
        points = (sample.points - origin) * scale
        is_inside = ((points > 0) & (points < crop_size)).all(axis=1)
        labels = (sample.boxes - np.tile(origin, 2)) * scale if has_boxes else points
        for name in (f"a{index}.png", f"b{index}.png"):  # the b copies are the validation split
            crop.save(directory / name)
            rows += [[name, *label] for label in labels[is_inside].clip(0, crop_size).round(1)]
    with (directory / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return directory / "labels.csv"


def overfit_recipe(name: str, data_directory: Path, output_directory: Path) -> dict[str, float]:
    settings, (step_count, learning_rate) = load_recipe(name).model_dump(), SCHEDULES[name]
    settings["crops"] |= {"size": 0, "batch_size": 1, "flip": False}
    settings["schedule"] |= {
        "steps": step_count,
        "optimizer": "adamw",
        "learning_rate": learning_rate,
        "use_lr_schedule": True,
        "lr_milestones": (),
        "freeze_batch_norm_at": 0,
        "validation_count": 1,
        "validation_fraction": 0.5,
    }
    settings["network"]["pretrained"] = name != "bayesian"  # avoids downloading VGG-19
    settings["network"]["same_padding"] = True  # the U-Net's padding is larger than these crops
    if name in POINT_SCHEDULES:
        label_path = write_crops(data_directory / "part_A", 96, 12, output_directory)
        settings["loss"]["background"] = 0.6  # the same margin in pixels as for a whole image
    else:
        label_path = write_crops(data_directory / "SCUT_HEAD_Part_B", 128, 24, output_directory)
        settings["network"]["short_side"] = (128, 128)
    model_path = output_directory / "model.onnx"
    train([label_path], model_path, Recipe.model_validate(settings))
    (metrics,) = load_predictor(model_path).card.scores.values()
    return {key: round(metrics[key], 3) for key in METRIC_NAMES if key in metrics}


if __name__ == "__main__":
    for recipe_name in sys.argv[2:] or SCHEDULES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            result = overfit_recipe(recipe_name, Path(sys.argv[1]), Path(temporary_directory))
            print(recipe_name, result, flush=True)
