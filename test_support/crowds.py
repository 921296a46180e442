"""Crowd images that are assembled from the sample image."""

import numpy as np
from PIL import Image

from test_support.paths import SAMPLE_IMAGE_PATH

# The clearly visible heads of the sample image; model-labelled.
SAMPLE_HEAD_POINTS = np.array(
    [
        *[(78, 148), (115, 143), (192, 127), (240, 122), (320, 152), (348, 142), (380, 141)],
        *[(435, 148), (494, 172), (537, 146), (593, 115), (609, 135), (621, 168), (650, 168)],
        *[(574, 176), (662, 141), (776, 132)],
    ],
    float,
)


def make_crowd_strip(reduction):
    """Return the sample image's row of pedestrians, downscaled by `reduction`, for `np.tile`."""
    strip = Image.open(SAMPLE_IMAGE_PATH).convert("RGB").crop((32, 80, 800, 272))
    return np.asarray(strip.reduce(reduction))


def make_dense_crowd(side, spacing):
    """Return a square PIL image that is filled with heads `spacing` pixels apart."""
    sample_image = Image.open(SAMPLE_IMAGE_PATH).convert("RGB")
    rng, row_count = np.random.default_rng(0), side // spacing
    crowd = Image.new("RGB", (24 * row_count, 24 * row_count))
    for row, column in np.ndindex(row_count, row_count):
        x, y = rng.choice(SAMPLE_HEAD_POINTS)
        position = 24 * np.array([column, row]) + rng.integers(-18, -6, 2)
        crowd.paste(sample_image.crop((x - 14, y - 14, x + 14, y + 36)), position.tolist())
    return crowd.resize((side, side), Image.Resampling.BOX)
