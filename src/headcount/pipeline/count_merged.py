"""`headcount.count_merged`."""

import logging
import os
from collections.abc import Iterable

import numpy as np
from PIL import Image

from headcount.analytics.zones import ZonesSource, load_zones
from headcount.core.cpu import apply_thread_limit
from headcount.core.merged_count import MergedCount
from headcount.inference.devices import Device
from headcount.inference.loading import ModelSource, load_predictor
from headcount.media.image.reader import ImageSource
from headcount.pipeline.merge import UNALIGNED_CAUSE, merge_views
from headcount.pipeline.merge_inputs import open_merge_inputs

logger = logging.getLogger(__name__)


def count_merged(
    sources: Iterable[ImageSource] | str | os.PathLike[str],
    model: ModelSource = None,
    *,
    zones: ZonesSource = None,
    threshold: float | None = None,
    device: Device = "cpu",
    threads: int | None = None,
) -> MergedCount:
    """Count everyone once in overlapping photos or a panning video.

    An input that is left out of the total is logged as a warning, and listed in the result.

    Args:
        sources: Paths, PIL images or RGB arrays; or the path of one video or directory.
        model: A model file or a bundled model's name; by default the bundled model `photo`.
        zones: A TOML file of zones and ignore masks, drawn on the mosaic.
        threshold: The minimum score of a head, in (0, 1]; by default the model decides.
        device: The device that runs the model.
        threads: The maximum number of compute threads; by default one per usable core.

    Raises:
        HeadcountError: No two views overlap, no input can be read, or an option is invalid.
    """
    predictor = load_predictor(model, apply_thread_limit(threads), device).with_threshold(threshold)
    predictor.require_points()
    inputs = open_merge_inputs(_list_sources(sources), predictor.card.white_level)
    merged_count = merge_views(inputs, predictor.count_people, load_zones(zones))
    for error in merged_count.errors.values():
        logger.warning("%s", error)
    for name in merged_count.unaligned:
        logger.warning("%s: not in the total; %s", name, UNALIGNED_CAUSE)
    return merged_count


def _list_sources(sources: Iterable[ImageSource] | ImageSource) -> list[ImageSource]:
    """A string and an image array are iterable too, but each is one source."""
    if isinstance(sources, str | os.PathLike | Image.Image):
        return [sources]
    return [sources] if isinstance(sources, np.ndarray) and sources.ndim < 4 else list(sources)
