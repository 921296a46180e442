"""People per square meter in a corrected image."""

import io

from PIL import Image

from headcount.analytics.density import (
    BANDS_SOURCE,
    DENSITY_BANDS,
    DensityMap,
    compute_density,
    find_band,
)
from headcount.errors import UsageError
from headcount.service.photos.counting import format_data_url
from headcount.service.photos.schema import AREA_ZONE_NAME, EditedImage
from headcount.visualization.density_map import render_density_layer

_LAYER_LONG_SIDE = 1200


def measure_density(image: EditedImage) -> dict[str, object]:
    """Return the mean density and its band. Ground points add `bands` and their map, `layer`."""
    people = image.compute_corrected_people()
    if image.ground:
        density_map = compute_density(people, image.ground, seams=image.get_seams())
        counts = density_map.people_per_band
        return {
            **density_map.as_json(),
            **_describe_mean(density_map.mean_per_m2),
            "bands": [{**band._asdict(), "count": counts[band.label]} for band in DENSITY_BANDS],
            "layer": _encode_layer(density_map, (people.width, people.height)),
        }
    if image.area:
        return {
            "count": people.zones[AREA_ZONE_NAME],
            "area_m2": image.area.area_m2,
            **_describe_mean(people.people_per_m2[AREA_ZONE_NAME]),
        }
    raise UsageError(f"{image.name}: a density needs `area` or `ground`, got neither")


def _describe_mean(per_m2: float) -> dict[str, object]:
    band = find_band(per_m2)._asdict()
    return {"mean_per_m2": per_m2, "band": band, "bands_source": BANDS_SOURCE}


def _encode_layer(density_map: DensityMap, image_size: tuple[int, int]) -> str:
    width, height = (max(1, side * _LAYER_LONG_SIDE // max(image_size)) for side in image_size)
    buffer = io.BytesIO()
    layer = render_density_layer(density_map, (width, height))
    Image.fromarray(layer).save(buffer, "PNG", compress_level=1)
    return format_data_url(buffer.getvalue(), "image/png")
