"""A density map as colored bands over its image."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from headcount.analytics.density import DENSITY_BANDS, DensityMap
from headcount.core.array_types import ImageArray, get_image_size
from headcount.mosaic.homography import transform_points

_MAX_LAYER_SIDE = 1200
_ALPHA = 110
_MIN_SHOWN_PER_M2 = 0.1  # empty ground stays uncolored
_OUTLINE_COLOR = (255, 255, 255)
_LEGEND_BACKGROUND = (0, 0, 0, 160)


def render_density_layer(density_map: DensityMap, size_wh: tuple[int, int]) -> NDArray[np.uint8]:
    """Return an RGBA image of the bands, which is transparent over empty or unmapped ground."""
    scale_factor = min(1, _MAX_LAYER_SIDE / max(size_wh))
    axes = [np.linspace(0, 1, 2 * max(1, round(side * scale_factor)) + 1)[1::2] for side in size_wh]
    cells = transform_points(
        np.linalg.inv(density_map.cells_to_image), np.dstack(np.meshgrid(*axes))
    )
    x, y = np.moveaxis((cells - 0.5).clip(-2, 30_000).astype(np.float32), -1, 0)
    is_known = np.isfinite(density_map.per_m2)
    sums, weights = (
        cv2.remap(values.astype(np.float32), x, y, cv2.INTER_LINEAR)
        for values in (np.nan_to_num(density_map.per_m2), is_known)
    )
    per_m2 = np.where(weights > 0.25, sums / np.maximum(weights, 0.25), 0)
    thresholds = [max(band.min_per_m2, _MIN_SHOWN_PER_M2) for band in DENSITY_BANDS]
    palette = np.array([(0, 0, 0, 0), *((*band.color, _ALPHA) for band in DENSITY_BANDS)], np.uint8)
    layer = palette[np.digitize(per_m2, thresholds)]
    return np.asarray(cv2.resize(layer, size_wh, interpolation=cv2.INTER_NEAREST), np.uint8)


def draw_density_map(image: ImageArray, density_map: DensityMap) -> None:
    """Draw the bands and the outline of the ground points on `image` in place."""
    size, canvas = get_image_size(image), Image.fromarray(image)
    layer = Image.fromarray(render_density_layer(density_map, size))
    canvas.paste(layer, mask=layer)
    outline = [tuple(point) for point in (density_map.outline * size).tolist()]
    ImageDraw.Draw(canvas).line([*outline, outline[0]], _OUTLINE_COLOR, 1 + min(size) // 500)
    image[:] = np.asarray(canvas)


def draw_density_legend(image: ImageArray) -> None:
    """Draw in the bottom right corner, translucently, so that the people there stay visible."""
    size, canvas = get_image_size(image), Image.fromarray(image)
    font_size, draw = max(10, min(size) // 50), ImageDraw.Draw(canvas, "RGBA")
    font, line_height = ImageFont.load_default(font_size), round(1.4 * font_size)
    # The built-in font has no superscript two.
    lines = [
        "People per square meter",
        *(f"{density_band.min_per_m2:g}+  {density_band.label}" for density_band in DENSITY_BANDS),
    ]
    left = size.width - max(map(font.getlength, lines)) - 2.5 * font_size
    top = size.height - line_height * len(lines) - font_size / 2
    draw.rectangle((left, top, *size), _LEGEND_BACKGROUND)
    colors = [(0, 0, 0, 0), *(band.color for band in DENSITY_BANDS)]
    for row, (line, color) in enumerate(zip(lines, colors, strict=True)):
        x, y = left + font_size / 2, top + font_size / 3 + row * line_height
        draw.rectangle((x, y, x + font_size, y + font_size), color)
        draw.text((x + 1.5 * font_size, y - 0.1 * font_size), line, "white", font)
    image[:] = np.asarray(canvas)
