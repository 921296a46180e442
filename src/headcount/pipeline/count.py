"""`headcount.count`."""

import os
from pathlib import Path

from headcount.analytics.zones import ZonesSource, load_zones
from headcount.core.cpu import apply_thread_limit
from headcount.core.results import People
from headcount.inference.devices import Device
from headcount.inference.loading import ModelSource, load_predictor
from headcount.media.image.reader import ImageSource, read_image
from headcount.visualization.notebook import PeopleInFile


def count(
    photo: ImageSource,
    model: ModelSource = None,
    *,
    zones: ZonesSource = None,
    threshold: float | None = None,
    device: Device = "cpu",
    threads: int | None = None,
) -> People:
    """Find every person in a photo.

    Args:
        photo: A path, a PIL image, or an RGB array (H, W, 3).
        model: A model file or a bundled model's name; by default the bundled model `photo`.
        zones: A TOML file of zones and ignore masks.
        threshold: The minimum score of a head, in (0, 1]; by default the model decides.
        device: The device that runs the model.
        threads: The maximum number of compute threads; by default one per usable core.

    Raises:
        HeadcountError: The photo, the model or the zones cannot be read, or an option is invalid.
    """
    predictor = load_predictor(model, apply_thread_limit(threads), device).with_threshold(threshold)
    loaded_zones, white_level = load_zones(zones), predictor.card.white_level
    people = predictor.count_people(read_image(photo, white_level), loaded_zones)
    if isinstance(photo, str | os.PathLike):
        image_path = Path(photo).absolute()
        return PeopleInFile(**vars(people), _image_path=image_path, _white_level=white_level)
    return people
