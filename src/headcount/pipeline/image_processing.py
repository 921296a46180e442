"""Counting one image of a `count` command, and saving its overlay and maps.

Drawing and density are imported on use, because SciPy is slow to import.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageArray, Points, get_image_size
from headcount.core.results import People
from headcount.errors import OutputError, PhotoError
from headcount.inference.predictor import Predictor
from headcount.media.image.reader import read_image
from headcount.media.image.writer import JPEG_MAX_SIDE, save_image
from headcount.pipeline.input_discovery import ImageJob
from headcount.pipeline.output_paths import JPEG_OVERLAY_SUFFIX, PNG_OVERLAY_SUFFIX

if TYPE_CHECKING:
    from headcount.analytics.density import DensityMap, GroundPlane
    from headcount.pipeline.record_writer import RecordWriter
    from headcount.visualization.record import RecordSection


@dataclass(frozen=True)
class ImageResult:
    people: People
    density: "DensityMap | None"
    record_section: "RecordSection | None"
    output_error: OutputError | None


def process_image_job(
    predictor: Predictor,
    job: ImageJob,
    zones: Zones,
    ground: "GroundPlane | None",
    record_writer: "RecordWriter | None",
) -> ImageResult | PhotoError:
    try:
        image = read_image(job.source, predictor.card.white_level)
    except PhotoError as error:
        return error
    if job.maps_stem:
        people, maps = _count_with_maps(predictor, image, zones)
    else:
        people, maps = predictor.count_people(image, zones), {}
    density = section = output_error = None
    if ground:
        from headcount.analytics.density import compute_density

        density = compute_density(people, ground, zones)
    if record_writer:
        from headcount.visualization.record import create_record_section

        title = record_writer.shorten_name(job.source)
        section = create_record_section(title, image, people, zones=zones, ground=ground)
    try:
        for name, map_image in maps.items():
            save_image(map_image, Path(f"{job.maps_stem}.{name}.png"))
        if job.overlay_stem:
            save_overlay(job.overlay_stem, image, people, zones, ground)
    except OutputError as error:
        output_error = error
    return ImageResult(people, density, section, output_error)


def save_overlay(
    output_stem: Path,
    image: ImageArray,
    people: People,
    zones: Zones,
    ground: "GroundPlane | None",
    seams: Sequence[Points] = (),
) -> None:
    """Draw on `image` in place, and save it."""
    from headcount.visualization.overlay import draw_overlay

    draw_overlay(image, people, zones=zones, ground=ground, seams=seams)
    suffix = PNG_OVERLAY_SUFFIX if max(image.shape) > JPEG_MAX_SIDE else JPEG_OVERLAY_SUFFIX
    save_image(image, Path(f"{output_stem}{suffix}"))


def _count_with_maps(
    predictor: Predictor, image: ImageArray, zones: Zones
) -> tuple[People, dict[str, ImageArray]]:
    from headcount.visualization.heatmaps import HeatmapRenderer

    renderer = HeatmapRenderer(predictor, *get_image_size(image))
    prediction = predictor.predict_image(image, on_level=renderer.add_level)
    return prediction.to_people(zones), renderer.render_images(prediction.to_people())
