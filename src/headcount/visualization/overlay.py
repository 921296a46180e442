"""The overlay of a counted photo or mosaic, with its seams, density bands and corrections."""

from collections.abc import Sequence

import cv2
import numpy as np

from headcount.analytics.corrections import Corrections, apply_corrections
from headcount.analytics.density import GroundPlane, compute_density
from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageArray, Points
from headcount.core.results import People
from headcount.visualization.annotators import annotate_image
from headcount.visualization.density_map import draw_density_legend, draw_density_map

_SEAM_COLOR = (255, 80, 255)
_ADDED_COLOR, _MOVED_COLOR, _REMOVED_COLOR = (40, 255, 90), (255, 255, 255), (255, 40, 40)


def draw_overlay(
    image: ImageArray,
    people: People,
    *,
    zones: Zones | None = None,
    corrections: Corrections | None = None,
    ground: GroundPlane | None = None,
    seams: Sequence[Points] = (),
) -> None:
    """Draw on `image` in place. `people` is the model's result, before `corrections`."""
    zones, line_width = zones or Zones(), max(1, round(max(image.shape) / 800))
    corrected_people = apply_corrections(people, corrections or Corrections(), zones)
    if ground:
        draw_density_map(image, compute_density(corrected_people, ground, zones, seams))
    outlines = [np.rint(seam).astype(np.int32) for seam in seams]
    cv2.polylines(image, outlines, True, _SEAM_COLOR, line_width, cv2.LINE_AA)
    annotate_image(
        image, f"{len(corrected_people):,}", corrected_people, zones, corrected_people.zones
    )
    if corrections:
        _draw_corrections(image, people, corrections, line_width)
    if ground:
        draw_density_legend(image)


def _draw_corrections(
    image: ImageArray, people: People, corrections: Corrections, line_width: int
) -> None:
    radius, moved_points = 7 * line_width, list(corrections.effective_moves.values())
    for points, color in ((corrections.added, _ADDED_COLOR), (moved_points, _MOVED_COLOR)):
        for x, y in points:
            cv2.circle(image, (round(x), round(y)), radius, color, line_width + 1, cv2.LINE_AA)
    for x, y in people.points[sorted(corrections.removed)].tolist():
        center = round(x), round(y)
        cv2.drawMarker(
            image, center, _REMOVED_COLOR, cv2.MARKER_TILTED_CROSS, 2 * radius, line_width + 1
        )
