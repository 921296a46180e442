"""People per square meter over a ground plane, in crowd-safety bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from headcount.analytics.ground_plane import GroundPlane, fit_homography
from headcount.analytics.zones import Zones
from headcount.core.array_types import BoolArray, FloatMap, ImageSize, Points
from headcount.core.results import People
from headcount.mosaic.homography import Homography, convert_to_rays, transform_points

__all__ = [
    "BANDS_SOURCE",
    "DENSITY_BANDS",
    "DensityMap",
    "GroundPlane",
    "compute_density",
    "find_band",
]

SMOOTHING_SIGMA_M = 1.0
_MIN_CELL_SIZE_M = 0.25
_MAX_CELLS_PER_SIDE = 600
_COVERAGE_SIDE = 256
_MIN_VISIBLE_FRACTION = 0.25  # of the smoothing kernel; bounds the correction at the image border


class DensityBand(NamedTuple):
    label: str
    min_per_m2: float
    color: tuple[int, int, int]


DENSITY_BANDS = (
    DensityBand("low density", 0, (70, 150, 255)),
    DensityBand("walking is slowed", 2, (255, 225, 60)),
    DensityBand("involuntary contact", 3.57, (255, 135, 20)),
    DensityBand("dangerous forces in a moving crowd", 5.55, (225, 20, 30)),
    DensityBand("critical for a standing crowd", 7.1, (140, 0, 160)),
)
BANDS_SOURCE = (
    "Fruin's thresholds, as given in Table 1 of \"Probing crowd density through smartphones in "
    'city-scale mass gatherings", EPJ Data Science, doi:10.1140/epjds17'
)


@dataclass(frozen=True, eq=False)
class DensityMap:
    """The density in and around a ground plane's four points.

    Attributes:
        per_m2: The smoothed density on a metric grid; NaN where nobody could be counted.
        cells_to_image: Maps grid coordinates to normalized image coordinates.
        outline: The four points, in normalized image coordinates.
        count: The heads within `outline`.
        area_m2: The ground that those people stand on.
        camera_height_m: The height that was given or estimated, if any.
        people_per_band: The people on the map, by the label of the band where they stand.
        unmapped_count: The people who are too far from the four points to be on the map.
    """

    per_m2: FloatMap
    cells_to_image: Homography
    outline: Points
    count: int
    area_m2: float
    camera_height_m: float | None
    people_per_band: dict[str, int]
    unmapped_count: int

    @property
    def mean_per_m2(self) -> float:
        return self.count / self.area_m2 if self.area_m2 else 0

    @property
    def peak_per_m2(self) -> float:
        return float(np.nan_to_num(self.per_m2).max())

    def as_json(self) -> dict[str, object]:
        return {
            "count": self.count,
            "area_m2": round(self.area_m2, 1),
            "mean_per_m2": round(self.mean_per_m2, 2),
            "peak_per_m2": round(self.peak_per_m2, 2),
            "camera_height_m": self.camera_height_m and round(self.camera_height_m, 1),
            "people_per_band": self.people_per_band,
            "unmapped_count": self.unmapped_count,
        }


def find_band(per_m2: float) -> DensityBand:
    return next(band for band in reversed(DENSITY_BANDS) if max(per_m2, 0) >= band.min_per_m2)


def compute_density(
    people: People, ground: GroundPlane, zones: Zones | None = None, seams: Sequence[Points] = ()
) -> DensityMap:
    """Map the heads to the ground.

    Ground outside the image, outside a mosaic's `seams` or excluded by `zones` is unknown, and
    does not count as empty.
    """
    image_size, outline = ImageSize(people.width, people.height), ground.normalized_points
    camera_height = ground.resolve_camera_height(image_size)
    # Heads are nearer to the camera than the ground behind them, so the ground's scale would
    # overstate their spacing, and understate the density.
    head_scale = 1 - ground.head_height_m / camera_height if camera_height else 1
    corners = ground.compute_ground_corners() * head_scale
    # The grid extends past the points by their own extent; errors in them grow with distance.
    size_wh = np.ptp(corners, axis=0)
    cell_size = max(_MIN_CELL_SIZE_M, 3 * size_wh.max() / _MAX_CELLS_PER_SIDE)
    column_count, row_count = np.ceil(3 * size_wh / cell_size).astype(int)
    corner_cells = (corners - corners.min(axis=0) + size_wh) / cell_size
    cells_to_image = fit_homography(corner_cells, outline)
    cell_centers = np.dstack(np.meshgrid(range(column_count), range(row_count))) + 0.5
    outlines = [seam / image_size for seam in seams]
    is_visible = _compute_visibility(
        transform_points(cells_to_image, cell_centers), zones, outlines
    )
    head_cells = transform_points(np.linalg.inv(cells_to_image), people.points / image_size)
    head_cells = head_cells[((head_cells >= 0) & (head_cells < (column_count, row_count))).all(1)]
    columns, rows = head_cells.astype(int).T
    counts = np.zeros(is_visible.shape, np.float32)
    np.add.at(counts, (rows, columns), 1)
    sigma = SMOOTHING_SIGMA_M / cell_size
    smoothed_counts, visible_fractions = (
        cv2.GaussianBlur(values, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        for values in (counts, is_visible.astype(np.float32))
    )
    per_m2 = smoothed_counts / visible_fractions.clip(min=_MIN_VISIBLE_FRACTION) / cell_size**2
    labels = [find_band(value).label for value in per_m2[rows, columns]]
    visible_within = is_visible[_compute_quadrilateral_mask(cell_centers, corner_cells)]
    visible_fraction = visible_within.mean() if visible_within.size else 1
    return DensityMap(
        np.where(is_visible, per_m2, np.nan).astype(np.float32),
        cells_to_image,
        outline,
        count=int(_compute_quadrilateral_mask(head_cells, corner_cells).sum()),
        area_m2=float(cv2.contourArea(corners.astype(np.float32)) * visible_fraction),
        camera_height_m=camera_height,
        people_per_band={band.label: labels.count(band.label) for band in DENSITY_BANDS},
        unmapped_count=len(people) - len(labels),
    )


def _compute_visibility(
    normalized_points: Points, zones: Zones | None, outlines: Sequence[Points]
) -> BoolArray:
    is_visible = np.asarray(((normalized_points >= 0) & (normalized_points <= 1)).all(axis=-1))
    if outlines:
        coverage = np.zeros((_COVERAGE_SIDE + 1, _COVERAGE_SIDE + 1), np.uint8)
        for outline in outlines:  # one call would leave nested outlines unfilled
            cv2.fillPoly(coverage, [np.rint(outline * _COVERAGE_SIDE).astype(np.int32)], 1)
        cv2.dilate(coverage, np.ones((3, 3)), dst=coverage)  # closes the gaps along the seams
        columns, rows = np.rint(normalized_points[is_visible] * _COVERAGE_SIDE).astype(int).T
        is_visible[is_visible] = coverage[rows, columns]
    if zones is not None:
        is_visible[is_visible] = zones.compute_count_mask(normalized_points[is_visible])
    return is_visible


def _compute_quadrilateral_mask(points: Points, corners: Points) -> BoolArray:
    """Return which `points` (..., 2) are within the convex, counterclockwise `corners`."""
    edge_lines = np.cross(convert_to_rays(corners), convert_to_rays(np.roll(corners, -1, axis=0)))
    return np.asarray((convert_to_rays(points) @ edge_lines.T >= 0).all(axis=-1))
