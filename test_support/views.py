"""Textured scenes with red discs for heads, views of them, and a detector for the discs."""

import cv2
import numpy as np

from headcount.core.array_types import get_image_size
from headcount.core.results import People
from headcount.media.video.frames import Frame
from headcount.pipeline.merge import PhotoInput, VideoInput

HEAD_RADIUS = 4


def make_people(points, size, count_range=None):
    points = np.reshape(points, (-1, 2)).astype(float)
    count_range = count_range or (len(points), len(points))
    return People(points, np.full(len(points), 0.9), *size, count_range)


def make_background(size, seed=0):
    """Return gray noise with structure at several scales."""
    rng, (width, height) = np.random.default_rng(seed), size
    octaves = [
        cv2.resize(rng.random((height // cell, width // cell)), size, interpolation=cv2.INTER_CUBIC)
        for cell in (5, 12, 30)
    ]
    # Quantization adds sharp edges.
    gray = (np.round(np.mean(octaves, axis=0) * 8) * 30).clip(40, 190).astype(np.uint8)
    return np.dstack([gray] * 3)


def make_head_points(size, spacing=30, seed=0):
    """Return a jittered grid of points."""
    axes = [np.arange(spacing / 2, side - spacing / 2, spacing) for side in size]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    return grid + np.random.default_rng(seed).uniform(-0.25, 0.25, grid.shape) * spacing


def draw_discs(background, points):
    image = background.copy()
    for point in np.rint(points).astype(int).tolist():
        cv2.circle(image, point, HEAD_RADIUS, (220, 20, 20), -1)
    return image


def make_scene(size=(600, 240), seed=0):
    """Return an image and its head points."""
    points = make_head_points(size, seed=seed)
    return draw_discs(make_background(size, seed), points), points


def detect_discs(image):
    """Stands in for `Predictor.count_people`, with a range of 10% either way."""
    is_red = image[..., 0].astype(int) - image[..., 1] > 50
    centroids = cv2.connectedComponentsWithStats(is_red.astype(np.uint8))[3][1:] + 0.5
    count_range = round(0.9 * len(centroids)), round(1.1 * len(centroids))
    return make_people(centroids, get_image_size(image), count_range)


def adjust_exposure(image, gain):
    return cv2.convertScaleAbs(image, alpha=gain)


def zoom_image(image, scale_factor):
    return cv2.resize(image, None, fx=scale_factor, fy=scale_factor, interpolation=cv2.INTER_CUBIC)


def make_photo_inputs(images):
    return [PhotoInput(f"photo{index}", image.copy) for index, image in enumerate(images)]


def make_video_input(images, fps=10):
    frames = [Frame(index / fps, index, image) for index, image in enumerate(images)]
    return VideoInput("pan", lambda interval_seconds: frames)


def render_rotated_view(panorama, yaw_degrees, size=(240, 160), focal_length=200):
    """Return what a pinhole camera sees of a cylindrical 360° `panorama`."""
    x, y = np.meshgrid(*(np.arange(side) - (side - 1) / 2 for side in size))
    radius = panorama.shape[1] / (2 * np.pi)
    columns = (np.arctan2(x, focal_length) + np.radians(yaw_degrees)) * radius
    rows = y / np.hypot(x, focal_length) * radius + (len(panorama) - 1) / 2
    maps = np.float32(columns), np.float32(rows)
    return cv2.remap(panorama, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
