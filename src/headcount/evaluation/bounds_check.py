"""Detection of coordinates that belong to another resolution or orientation of an image."""

import logging
from collections.abc import Iterable

import numpy as np

from headcount.core.array_types import Points
from headcount.datasets import Sample
from headcount.errors import DatasetError

logger = logging.getLogger(__name__)

# The center of a head that the image border truncates can lie slightly outside the image.
_MARGIN_FRACTION = 0.1
_MIN_MARGIN_PIXELS = 16


def describe_distant_points(points: Points, sample: Sample) -> str | None:
    """Return an error message if any of `points` is far outside the sample's image."""
    if sample.image_path is None or not len(points):
        return None
    size = np.array(sample.image_size)
    margin = np.maximum(_MARGIN_FRACTION * size, _MIN_MARGIN_PIXELS)
    distant_points = points[((points < -margin) | (points > size + margin)).any(axis=1)]
    if not len(distant_points):
        return None
    x, y = distant_points[0]
    return (
        f"{len(distant_points)} of {len(points)} points, such as ({x:g}, {y:g}), are far outside "
        f"{sample.image_path}, which is {size[0]}x{size[1]} after EXIF orientation; the "
        "coordinates may be for a resized or rotated copy"
    )


def check_label_bounds(samples: Iterable[Sample], is_benchmark: bool) -> None:
    """Reject distant labels. A published benchmark is evaluated unchanged, with a warning."""
    for sample in samples:
        if description := describe_distant_points(sample.points, sample):
            if not is_benchmark:
                raise DatasetError(f"invalid labels: {description}")
            logger.warning("Benchmark labels: %s", description)
