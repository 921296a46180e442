"""Rendered images of objects other than people, with a point label on each."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image


@dataclass(frozen=True)
class ObjectKind:
    image_size: tuple[int, int]
    object_width: float
    count_range: tuple[int, int]
    background_color: tuple[int, int, int]
    object_colors: list[tuple[int, int, int]]
    aspect_ratio: float = 1
    min_spacing: float = 0.7  # between centers, in object widths
    distractor_color: tuple[int, int, int] | None = None  # of similar, unlabeled objects
    blur_sigma: float = 0.7
    texture_amplitude: float = 14


OBJECT_KINDS = {
    "nuclei": ObjectKind(
        (256, 256), 9, (70, 240), (8, 8, 25), [(50, 70, 210)], min_spacing=0.45, blur_sigma=1.3
    ),
    "seeds": ObjectKind(
        (2000, 1500), 80, (15, 110), (205, 200, 190), [(150, 100, 50)], aspect_ratio=2
    ),
    "birds": ObjectKind(
        (900, 600),
        4,
        (20, 300),
        (70, 100, 120),
        [(235, 235, 230)],
        aspect_ratio=1.6,
        min_spacing=1.2,
    ),
    "cars": ObjectKind(
        (1280, 720),
        40,
        (10, 110),
        (110, 110, 115),
        [(235, 235, 235), (25, 25, 25), (170, 30, 30)],
        aspect_ratio=2.2,
        min_spacing=1.5,
    ),
    "stained": ObjectKind(
        (640, 480),
        22,
        (8, 70),
        (230, 210, 215),
        [(130, 80, 50)],
        aspect_ratio=1.3,
        distractor_color=(110, 110, 180),
    ),
}


def render_objects(kind, seed, scale_factor=1):
    """Return an image and its objects' centers, with the jitter of manual labels."""
    rng = np.random.default_rng(seed)
    size_wh, width = np.array(kind.image_size) * scale_factor, kind.object_width * scale_factor
    image = np.float32(kind.background_color) + _render_texture(kind, size_wh, rng)
    label_interval = 2 if kind.distractor_color else 1
    centers = np.empty((0, 2))
    for center in rng.random((rng.integers(*kind.count_range) * label_interval, 2)) * size_wh:
        if np.linalg.norm(centers - center, axis=1).min(initial=np.inf) > kind.min_spacing * width:
            centers = np.vstack([centers, center])
    labeled_mask = np.arange(len(centers)) % label_interval == 0
    axis_factors = np.array([kind.aspect_ratio, 1 / kind.aspect_ratio]) ** 0.5
    for center, is_labeled in zip(centers, labeled_mask, strict=True):
        color = rng.choice(kind.object_colors) if is_labeled else np.array(kind.distractor_color)
        color = color * rng.uniform(0.75, 1.15)
        axes = width * rng.uniform(0.8, 1.2) * axis_factors
        ellipse = (center - 0.5).tolist(), axes.tolist(), rng.uniform(0, 180)
        cv2.ellipse(image, ellipse, color.tolist(), cv2.FILLED)
        cv2.ellipse(image, ellipse, (0.8 * color).tolist(), max(1, round(width / 20)))
    image = cv2.GaussianBlur(image, (0, 0), kind.blur_sigma * scale_factor)
    image += 4 * rng.standard_normal(image.shape, np.float32)
    points = centers[labeled_mask] + rng.normal(0, 0.08 * width, centers[labeled_mask].shape)
    return Image.fromarray(image.clip(0, 255).astype(np.uint8)), points.clip(0, size_wh - 1)


def _render_texture(kind, size_wh, rng):
    octaves = (
        rng.normal(0, kind.texture_amplitude / 2, (side, side, 1)).astype(np.float32)
        for side in (4, 30, 150)
    )
    return sum(cv2.resize(octave, tuple(size_wh.astype(int)))[..., None] for octave in octaves)


def write_labeled_images(directory, kind, seeds):
    """Write one image per seed, and return the path of their label CSV."""
    directory.mkdir(parents=True)
    rows = ["image,x,y"]
    for seed in seeds:
        image, points = render_objects(kind, seed)
        image.save(directory / f"{seed}.jpg", quality=92)
        rows += [f"{seed}.jpg,{x:.1f},{y:.1f}" for x, y in points]
    (directory / "labels.csv").write_text("\n".join(rows))
    return directory / "labels.csv"
