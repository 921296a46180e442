"""A heat map of where heads were detected in a video, weighted by time."""

import cv2
import numpy as np

from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageArray, ImageSize, get_image_size
from headcount.core.reading import Reading
from headcount.visualization.primitives import (
    blur_for_privacy,
    draw_caption,
    draw_line,
    draw_polygon,
    render_heatmap,
)

_GRID_SIDE = 256  # cells along the frame's long side
_SMOOTHING_SIGMA = 2.5  # in cells
_MAX_OPACITY = 0.9


class PresenceHeatmap:
    """Person-seconds per cell, in constant memory. The background is too blurred to show a face."""

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._background: ImageArray | None = None
        self._last_reading: Reading | None = None
        self.person_seconds = np.zeros((0, 0))

    def add_frame(self, image: ImageArray | None, reading: Reading) -> None:
        """The heads of each reading apply until the next one."""
        if self._background is None and image is not None and reading.people is not None:
            self._background = blur_for_privacy(image)
            shape = np.multiply(image.shape[:2], _GRID_SIDE / max(image.shape[:2]))
            self.person_seconds = np.zeros(np.ceil(shape).astype(int))
        previous_reading, self._last_reading = self._last_reading, reading
        if previous_reading and previous_reading.people:
            people, grid_size = (
                previous_reading.people,
                np.array(get_image_size(self.person_seconds)),
            )
            cells = people.points / (people.width, people.height) * grid_size
            columns, rows = cells.astype(int).clip(0, grid_size - 1).T
            seconds = 0 if reading.gap_seconds else reading.time - previous_reading.time
            np.add.at(self.person_seconds, (rows, columns), seconds)

    def render_image(self) -> ImageArray | None:
        """Return an image of the first usable frame's size, or None if there was none."""
        if self._background is None:
            return None
        size = get_image_size(self._background)
        smoothed_map = cv2.GaussianBlur(
            self.person_seconds.astype(np.float32), (0, 0), _SMOOTHING_SIGMA
        )
        # The square root keeps paths visible beside a spot where someone stood for long.
        levels = np.sqrt(cv2.resize(smoothed_map / (smoothed_map.max() or 1), size))
        opacity = (4 * levels).clip(max=_MAX_OPACITY)[..., None]
        gray = cv2.cvtColor(self._background, cv2.COLOR_RGB2GRAY)[..., None] // 2
        image = (opacity * render_heatmap(levels, 1) + (1 - opacity) * gray).astype(np.uint8)
        self._draw_shapes(image, size)
        draw_caption(image, f"{self.person_seconds.sum() / 60:,.1f} person-minutes")
        return np.asarray(image)

    def _draw_shapes(self, image: ImageArray, size: ImageSize) -> None:
        for zone in self._zones.zones:
            draw_polygon(image, self._zones.normalize_polygon(zone) * size, zone.name)
        for line in self._zones.lines:
            draw_line(image, self._zones.normalize_line(line) * size, line.name)
