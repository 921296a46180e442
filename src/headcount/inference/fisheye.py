"""Dewarping the image of a ceiling fisheye camera, and mapping detections back to it.

People point away from the image's center, so a panorama of the ring shows them upright. It uses
the Mercator projection, which keeps heads round. The people under the lens are counted in an
overview, a downscaled copy of the circle. So are those whom only the overview shows upright, as
under a lens on a wall. The network sees both views side by side, as one image: the canvas.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import FloatMap, ImageArray, ImageSize, Points, ceil_divide
from headcount.core.box_ops import compute_box_sizes
from headcount.core.detections import Detections
from headcount.inference.fisheye_circle import ImageCircle
from headcount.inference.pyramid import PyramidLevel
from headcount.inference.tiling import compute_cell_centers
from headcount.model_card import FisheyeConfig, TilingConfig

_EDGE_ANGLE = math.pi / 2  # from the lens axis; assumes an equidistant lens of 180 degrees
_GRID_STRIDE = 4  # the remapping table is computed at this stride and interpolated


@dataclass(frozen=True, eq=False)
class FisheyeView:
    circle: ImageCircle
    image_size: ImageSize
    config: FisheyeConfig

    def dewarp(self, image: ImageArray) -> ImageArray:
        """Return the canvas: the overview, and the panorama to its right."""
        center = (self.circle.center_x - 0.5, self.circle.center_y - 0.5)
        square = cv2.getRectSubPix(image, (round(2 * self.circle.radius),) * 2, center)
        overview = cv2.resize(square, (self._height, self._height), interpolation=cv2.INTER_AREA)
        panorama = cv2.remap(image, *self._remapping_table, cv2.INTER_LINEAR)
        return np.hstack([overview, panorama]).astype(np.uint8, copy=False)

    def map_detections(self, detections: Detections) -> Detections:
        """Convert from the canvas to the image, and keep each head of an overlap once."""
        from scipy.spatial import KDTree  # slow to import, and most images are not fisheye

        points, magnification = self._map_to_image(detections.points)
        sizes = np.full_like(points, self.config.point_head_size * self.circle.radius)
        boxes = None
        if detections.boxes is not None:
            sizes = compute_box_sizes(detections.boxes) / magnification[:, None]
            sizes = self._rotate_sizes(sizes, points, detections.points[:, 0] >= self._height)
            boxes = np.hstack([points - sizes / 2, points + sizes / 2])
            boxes = boxes.clip(0, self.image_size.xyxy)
        # Each view answers for its own region plus a margin, so that no head on a seam is lost.
        head_sizes = sizes.mean(axis=1)
        depths = self._compute_region_depths(detections.points, points) / head_sizes
        view_indices = self._compute_view_indices(detections.points)
        is_kept = depths > -self.config.seam_margin
        is_kept |= (view_indices == 0) & (detections.scores >= self.config.min_overview_score)
        is_kept &= ((points >= 0) & (points < self.image_size)).all(axis=1)
        neighbors = KDTree(points).query_ball_point(
            points, self.config.duplicate_distance * head_sizes
        )
        for index in np.lexsort((-detections.scores, depths < 0)):
            for neighbor in neighbors[index] if is_kept[index] else ():
                is_kept[neighbor] &= view_indices[neighbor] == view_indices[index]
        return replace(detections, points=points, boxes=boxes)[is_kept]

    def map_level(self, level: PyramidLevel, tiling: TilingConfig) -> PyramidLevel:
        """Resample a level of the canvas onto the image, for display."""

        def resample(values: FloatMap, stride: int) -> FloatMap:
            cell_size = stride / level.scale_factor
            width, height = (ceil_divide(round(side * level.scale_factor), stride) for side in size)
            points = compute_cell_centers((height, width), 1) * cell_size
            cells = (self._map_to_canvas(points) / cell_size - 0.5).astype(np.float32)
            resampled_map = cv2.remap(
                values, cells.reshape(height, width, 2), None, cv2.INTER_LINEAR
            )
            return np.asarray(resampled_map, np.float32)

        size, stride = self.image_size, tiling.density_stride
        return PyramidLevel(
            level.scale_factor,
            resample(level.likelihood, tiling.likelihood_stride),
            resample(level.density, stride),
            resample(level.assignment_mask.astype(np.float32), stride) > 0.5,
            resample(level.head_size, stride),
        )

    @property
    def _pixels_per_radian(self) -> float:
        return self.config.panorama_scale * self.circle.radius

    @property
    def _height(self) -> int:
        inner_angle = self.config.panorama_inner_radius * _EDGE_ANGLE
        return round(-math.log(math.tan(inner_angle / 2)) * self._pixels_per_radian)

    @property
    def _overview_scale(self) -> float:
        return self._height / (2 * self.circle.radius)

    @property
    def _azimuth_origin(self) -> float:
        """The canvas column of azimuth 0."""
        return self._height + self.config.panorama_overlap * self._pixels_per_radian

    @cached_property
    def _remapping_table(self) -> tuple[NDArray[np.int16], NDArray[np.uint16]]:
        width = round((math.tau + 2 * self.config.panorama_overlap) * self._pixels_per_radian)
        shape = (ceil_divide(self._height, _GRID_STRIDE), ceil_divide(width, _GRID_STRIDE))
        grid = compute_cell_centers(shape, _GRID_STRIDE) + np.array([self._height, 0])
        coarse_table = (self._map_to_image(grid)[0] - 0.5).astype(np.float32).reshape(*shape, 2)
        table = cv2.resize(coarse_table, None, fx=_GRID_STRIDE, fy=_GRID_STRIDE)
        return cv2.convertMaps(table[: self._height, :width], None, cv2.CV_16SC2)  # type: ignore[call-overload]

    def _compute_azimuths(self, canvas_points: Points) -> NDArray[np.float64]:
        return (canvas_points[:, 0] - self._azimuth_origin) / self._pixels_per_radian

    def _compute_view_indices(self, canvas_points: Points) -> NDArray[np.int64]:
        """Return 0 for the overview, and 1 or 2 for the halves of the panorama."""
        is_in_panorama = canvas_points[:, 0] >= self._height
        return is_in_panorama * (1 + (self._compute_azimuths(canvas_points) > math.pi))

    def _map_to_image(self, canvas_points: Points) -> tuple[Points, NDArray[np.float64]]:
        """Return the image points, and the canvas pixels per image pixel at each."""
        azimuths = self._compute_azimuths(canvas_points)
        angles = 2 * np.arctan(np.exp(-canvas_points[:, 1] / self._pixels_per_radian))
        radii = self.circle.radius * angles / _EDGE_ANGLE
        offsets = radii[:, None] * np.column_stack([np.cos(azimuths), np.sin(azimuths)])
        magnification = self._pixels_per_radian / radii * np.sqrt(angles / np.sin(angles))
        is_in_overview = canvas_points[:, 0] < self._height
        offsets[is_in_overview] = (
            canvas_points[is_in_overview] - self._height / 2
        ) / self._overview_scale
        magnification[is_in_overview] = self._overview_scale
        return offsets + self.circle[:2], magnification

    def _map_to_canvas(self, points: Points) -> Points:
        """Return each image point's position in the view that answers for it."""
        offsets = points - self.circle[:2]
        radii = np.linalg.norm(offsets, axis=1) / self.circle.radius
        azimuths = np.arctan2(offsets[:, 1], offsets[:, 0]) % math.tau
        rows = -np.log(np.tan(radii.clip(1e-6, 1.5) * _EDGE_ANGLE / 2))
        in_panorama = np.column_stack([azimuths, rows]) * self._pixels_per_radian
        in_panorama[:, 0] += self._azimuth_origin
        is_in_overview = radii < self.config.center_radius
        return np.where(
            is_in_overview[:, None], offsets * self._overview_scale + self._height / 2, in_panorama
        )

    def _compute_region_depths(self, canvas_points: Points, points: Points) -> NDArray[np.float64]:
        """Return how far inside its view's region each point is, in image pixels."""
        radii = np.linalg.norm(points - self.circle[:2], axis=1)
        ring_depths = radii - self.config.center_radius * self.circle.radius
        seam_depths = (math.pi - abs(self._compute_azimuths(canvas_points) - math.pi)) * radii
        is_in_overview = canvas_points[:, 0] < self._height
        return np.where(is_in_overview, -ring_depths, np.minimum(ring_depths, seam_depths))

    def _rotate_sizes(
        self, sizes: Points, points: Points, is_in_panorama: NDArray[np.bool_]
    ) -> Points:
        """A panorama box's height lies along the radius. Treats the head as an ellipse."""
        squared_offsets = (points - self.circle[:2]) ** 2
        radial_weights = squared_offsets / squared_offsets.sum(axis=1, keepdims=True).clip(1e-9)
        widths, heights = sizes[:, :1], sizes[:, 1:]
        rotated_sizes = np.sqrt(radial_weights * heights**2 + (1 - radial_weights) * widths**2)
        return np.where(is_in_panorama[:, None], rotated_sizes, sizes)
