"""Frame pairs for detector training, with a synthesized previous frame where none exists.

A detector must not depend on motion. Many pairs are therefore static, most people in the other
pairs do not move, and background regions move too.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray
from headcount.learn.data.crop import Crop
from headcount.learn.data.photometric import apply_jpeg_compression, apply_photometric_augmentation
from headcount.learn.recipe import CropRecipe

_FLOW_STRIDE = 4


def sample_frame_pair(
    crop: Crop, recipe: CropRecipe, rng: np.random.Generator
) -> tuple[ImageArray, ImageArray]:
    """Return the augmented frame and its previous frame."""
    previous_frame = crop.previous_image
    if not recipe.augment:
        return crop.image, crop.image if previous_frame is None else previous_frame
    if rng.random() < recipe.static_pair_probability:
        frame = _augment_video_frame(crop.image, rng, recipe.grayscale_probability)
        return frame, frame
    if previous_frame is None or rng.random() >= 0.9:
        previous_frame = _synthesize_previous_frame(crop, rng)
    # Augmented as one image, the frames get the same lighting and independent noise.
    stacked_frames = np.vstack([crop.image, previous_frame])
    stacked_frames = _augment_video_frame(stacked_frames, rng, recipe.grayscale_probability)
    frame, previous_frame = np.split(stacked_frames, 2)
    if rng.random() < 0.1:  # a sudden lighting change
        gain = np.exp(rng.normal(0, 0.4))
        previous_frame = np.asarray(cv2.convertScaleAbs(previous_frame, alpha=gain), np.uint8)
    return frame, previous_frame


def _augment_video_frame(
    image: ImageArray, rng: np.random.Generator, grayscale_probability: float
) -> ImageArray:
    """Add random motion blur and underexposure to the photometric augmentation."""
    if rng.random() < 0.05:
        image = np.asarray(cv2.blur(image, (int(rng.choice([3, 3, 5, 7])), 1)), np.uint8)
    if rng.random() < 0.07:
        image = np.asarray(cv2.convertScaleAbs(image, alpha=rng.uniform(0.2, 0.7)), np.uint8)
    return apply_photometric_augmentation(image, rng, grayscale_probability)


def _synthesize_previous_frame(crop: Crop, rng: np.random.Generator) -> ImageArray:
    """Warp the crop by a random flow field, with displacements of 0.01 to 3 head widths."""
    width, height = crop.size_wh
    flow_shape = (math.ceil(height / _FLOW_STRIDE), math.ceil(width / _FLOW_STRIDE), 2)
    flow = np.zeros(flow_shape, np.float32)
    displacement_scale = np.exp(rng.uniform(np.log(0.01), np.log(3)))
    is_moving = rng.random(len(crop.points)) < rng.uniform(-0.2, 0.9)
    for center, size in zip(crop.points[is_moving], crop.object_sizes[is_moving], strict=True):
        _draw_person_flow(flow, center, size, displacement_scale, rng)
    median_size = np.median(crop.object_sizes) if len(crop.object_sizes) else 30
    for _ in range(rng.poisson(1 + is_moving.sum() / 2)):  # distractors at random positions
        size = min(200, median_size * np.exp(rng.normal(0, 0.5)))
        _draw_person_flow(flow, rng.random(2) * (width, height), size, displacement_scale, rng)
    if rng.random() < 0.12:  # camera shake
        flow += rng.normal(0, np.exp(rng.uniform(-1, 2)), 2)
    dense_flow = cv2.resize(cv2.blur(flow, (2, 2)), (width, height))
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    warped_image = np.asarray(
        cv2.remap(crop.image, dense_flow, None, flags, borderMode=cv2.BORDER_REFLECT), np.uint8
    )
    if rng.random() < 0.6:  # codec noise differs between frames
        return apply_jpeg_compression(warped_image, int(rng.integers(50, 98)))
    return warped_image


def _draw_person_flow(
    flow: NDArray[np.float32],
    head_center: NDArray[np.float64],
    head_size: float,
    displacement_scale: float,
    rng: np.random.Generator,
) -> None:
    """Fill the ellipse of a head, of the body below it, or both, with one random displacement."""
    displacement = (rng.normal(0, displacement_scale * head_size, 2) * (1, 0.5)).tolist()
    body_radius = rng.uniform(1, 3.2)
    head, body = ((0, 0), (0.6, 0.65)), ((0, 0.4 + body_radius), (1.2, body_radius))
    ellipse_options = [[head, body]] * 3 + [[head], [body]]
    for offset, radii in ellipse_options[rng.integers(len(ellipse_options))]:
        center = np.rint((head_center + np.multiply(offset, head_size)) / _FLOW_STRIDE).astype(int)
        axes = np.rint(np.multiply(radii, head_size) / _FLOW_STRIDE).astype(int)
        cv2.ellipse(flow, center.tolist(), axes.tolist(), 0, 0, 360, displacement, cv2.FILLED)
