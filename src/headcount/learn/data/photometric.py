"""Photometric augmentation and synthetic negative images."""

import cv2
import numpy as np

from headcount.core.array_types import ImageArray

_LUMA_MATRIX = np.tile([0.299, 0.587, 0.114], (3, 1))


def apply_photometric_augmentation(
    image: ImageArray, rng: np.random.Generator, grayscale_probability: float
) -> ImageArray:
    """Jitter gain, gamma, haze and saturation; randomly add blur, noise and JPEG artifacts."""
    gain = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3))
    gamma_curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2))
    haze = max(0.0, rng.normal(0, 0.07))
    lookup_table = (255 * (haze + (1 - haze) * gain * gamma_curve)).clip(0, 255).astype(np.uint8)
    output = cv2.LUT(image, lookup_table.reshape(256, 1, 3))
    saturation = 0.0 if rng.random() < grayscale_probability else rng.uniform(0.7, 1.3)
    output = cv2.transform(output, saturation * np.eye(3) + (1 - saturation) * _LUMA_MATRIX)
    if rng.random() < 0.08:
        output = cv2.GaussianBlur(output, (0, 0), rng.uniform(0.5, 1.3))
    if rng.random() < 0.08:
        noise = rng.standard_normal(output.shape, np.float32) * rng.uniform(2, 10)
        output = cv2.add(output, noise, dtype=cv2.CV_8U)
    if rng.random() < 0.12:
        return apply_jpeg_compression(np.asarray(output, np.uint8), int(rng.integers(30, 90)))
    return np.asarray(output, np.uint8)


def apply_random_downscale(
    image: ImageArray, rng: np.random.Generator, max_factor: float
) -> ImageArray:
    """Downscale by up to `max_factor`, compress, and upscale to the original size."""
    (height, width), scale = image.shape[:2], 1 / rng.uniform(1, max_factor)
    small_image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    jpeg_image = apply_jpeg_compression(
        np.asarray(small_image, np.uint8), int(rng.integers(35, 95))
    )
    return np.asarray(cv2.resize(jpeg_image, (width, height)), np.uint8)


def apply_jpeg_compression(image: ImageArray, quality: int) -> ImageArray:
    _, jpeg_bytes = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg_bytes, cv2.IMREAD_COLOR), np.uint8)


def generate_negative_image(size: int, rng: np.random.Generator) -> ImageArray:
    """Return a square image of a uniform color, or of noise with random scale and amplitude."""
    noise_size = max(1, round(size / max(1.0, np.exp(rng.uniform(-1.5, 2.5)))))
    amplitude = rng.choice([0, rng.uniform(0, 80), 255], p=[0.15, 0.45, 0.4])
    offset = rng.choice([0, rng.uniform(0, 255 - amplitude), 255 - amplitude])
    noise = offset + amplitude * rng.random((noise_size, noise_size, rng.choice([1, 3])))
    image = np.broadcast_to(noise, (noise_size, noise_size, 3)).astype(np.uint8)
    return np.asarray(cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC), np.uint8)
