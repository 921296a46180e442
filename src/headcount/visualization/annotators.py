"""Annotation of images and video frames with detections, zones, lines and counts."""

from collections.abc import Mapping

import numpy as np

from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageArray, get_image_size
from headcount.core.reading import Reading
from headcount.core.results import People
from headcount.visualization.primitives import (
    blur_for_privacy,
    draw_caption,
    draw_heads,
    draw_line,
    draw_polygon,
)


def annotate_image(
    image: ImageArray,
    caption: str,
    people: People | None,
    zones: Zones,
    zone_counts: Mapping[str, int | None],
    line_totals: Mapping[str, Mapping[str, int]] | None = None,
) -> None:
    """Draw on `image` in place."""
    image_size = get_image_size(image)
    for mask in zones.ignore:
        draw_polygon(image, zones.normalize_polygon(mask) * image_size, None)
    for zone, count in zip(zones.zones, zone_counts.values(), strict=True):
        label = f"{zone.name}: {'?' if count is None else count}"
        draw_polygon(image, zones.normalize_polygon(zone) * image_size, label)
    for line in zones.lines:
        label = line.name
        if line_totals:
            label += ": {in} in, {out} out".format_map(line_totals[line.name])
        draw_line(image, zones.normalize_line(line) * image_size, label)
    if people is not None:
        draw_heads(image, people)
        if people.warning:
            caption += " (too dense)"
    draw_caption(image, caption)


class FrameAnnotator:
    def __init__(self, zones: Zones, blur: bool) -> None:
        self._zones, self._blur = zones, blur
        self._last_shape: tuple[int, ...] | None = None

    def render_frame(self, image: ImageArray | None, reading: Reading) -> ImageArray | None:
        """Return an annotated copy. A missing image is black, or None before any size is known."""
        if image is not None:
            self._last_shape = image.shape
            canvas = blur_for_privacy(image) if self._blur else image.copy()
        elif self._last_shape is not None:
            canvas = np.zeros(self._last_shape, np.uint8)
        else:
            return None
        caption = f"Occupancy {'unknown' if reading.problem else reading.occupancy}"
        annotate_image(canvas, caption, reading.people, self._zones, reading.zones, reading.lines)
        return canvas
