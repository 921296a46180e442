"""Synthetic labeled images and datasets."""

import json

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import savemat

from headcount.datasets import read_dataset

BLANK_IMAGE = Image.new("RGB", (200, 100))


def make_blob_image(seed, size=128, max_count=12):
    """Return an image of dark discs, at most one per cell of a 4x4 grid, and their centers."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(16, rng.integers(4, max_count + 1), replace=False)
    points = (np.c_[cells % 4, cells // 4] + rng.uniform(0.3, 0.7, (len(cells), 2))) * size / 4
    image = Image.new("RGB", (size, size), (190, 200, 170))
    for x, y in points:
        ImageDraw.Draw(image).ellipse((x - 6, y - 6, x + 5, y + 5), fill=(60, 30, 20))
    return image, points


def write_files(directory, contents_by_name):
    """Write images, bytes, text, and lists or dictionaries as JSON. Return `directory`."""
    for name, content in contents_by_name.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, list | dict):
            path.write_text(json.dumps(content))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def read_samples(path, classes=(), is_sequence=False):
    """Return the samples of the default split."""
    return read_dataset(path, classes, is_sequence).get_split()[1]


def get_points_by_name(samples):
    return {sample.name: sample.points.round(6).tolist() for sample in samples}


def get_names_by_split(dataset):
    return {split: [sample.name for sample in samples] for split, samples in dataset.splits.items()}


def format_voc(*objects):
    """Each object is (class name, xmin, difficult). The file name and size are wrong on purpose."""
    boxes = "".join(
        f"<object><name>{name}</name><difficult>{difficult}</difficult><bndbox><xmin>{x}</xmin>"
        "<ymin>10</ymin><xmax>40</xmax><ymax>30.0</ymax></bndbox></object>"
        for name, x, difficult in objects
    )
    return f"<annotation><filename>no</filename><size><width>0</width></size>{boxes}</annotation>"


def write_shanghaitech(directory, **splits):
    """Write `split=[(image, points), ...]` in ShanghaiTech's published layout."""
    for split, labeled_images in splits.items():
        root = directory / f"{split}_data"
        (root / "images").mkdir(parents=True, exist_ok=True)
        (root / "ground-truth").mkdir(exist_ok=True)
        for number, (image, points) in enumerate(labeled_images, 1):
            image.save(root / "images" / f"IMG_{number}.jpg", quality=95)
            record = np.zeros((1, 1), [("location", object), ("number", object)])
            record[0, 0] = (np.array(points, float).reshape(-1, 2), len(points))
            cell = np.empty((1, 1), object)
            cell[0, 0] = record
            savemat(root / "ground-truth" / f"GT_IMG_{number}.mat", {"image_info": cell})
    return directory


def write_ucf(directory, labeled_images):
    """Write `{name: (image, points)}` in UCF's published layout."""
    for name, (image, points) in labeled_images.items():
        write_files(directory, {f"{name}.jpg": image})
        savemat(directory / f"{name}_ann.mat", {"annPoints": np.array(points, float)})
    return directory


def write_nwpu(directory):
    """Write a `val` split of two images, with two heads and none, and a `test` split of two."""
    files = {
        "val.txt": "3098 1 1\n3110 0 0\n",
        "test.txt": "3610\n3611\n",
        "jsons/3098.json": {
            "points": [[5, 5], [90, 50]],
            "boxes": [[0, 0, 10, 10], [70, 30, 111, 70]],
        },
        "jsons/3110.json": {"human_num": 0, "points": [], "boxes": []},
        "images_part5/3611.jpg": BLANK_IMAGE,
    }
    images = {f"images_part4/{name}.jpg": BLANK_IMAGE for name in (3098, 3110, 3610)}
    return write_files(directory, files | images)
