"""The metric scale of an image, from four points on level ground and their distances."""

import math
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)

from headcount.core.array_types import ImageSize, Points
from headcount.core.filesystem import read_toml
from headcount.errors import UsageError, ZonesError, format_validation_error
from headcount.mosaic.homography import Homography, convert_pixels_to_view, convert_to_rays

_DISTANCE_RANGE_M = (0.1, 10_000)
_MAX_OVERHANG = 0.5  # normalized distance by which a point may lie outside the image
_MIN_CLEARANCE_M = 0.5  # of the camera above the heads
# Limits within which the camera's height is estimated from the perspective.
_MIN_DEPTH_RATIO = 1.1
_FOCAL_LENGTH_RANGE = (0.3, 20)  # in long sides of the image
_MAX_AXIS_ERROR = 0.15


class GroundPlane(BaseModel):
    """Points A, B, C and D, in order around a convex area.

    Attributes:
        points: In pixels of an image of `size`, or without `size` in normalized coordinates.
        distances_m: AB, BC, CD, DA and the diagonal AC. For a rectangle, AB and BC suffice.
        camera_height_m: Above the ground; None estimates it from the perspective.
        head_height_m: Above the plane of `points`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    size: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    points: tuple[tuple[float, float], ...] = Field(min_length=4, max_length=4)
    distances_m: tuple[float, ...]
    camera_height_m: PositiveFloat | None = None
    head_height_m: NonNegativeFloat = 1.6

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        if (abs(self.normalized_points - 0.5) > 0.5 + _MAX_OVERHANG).any():
            raise ValueError(
                "points are outside the image; for points in pixels, add the image's "
                "`size = [width, height]`"
            )
        if self.size != (1, 1) and np.max(self.points) <= 1:
            raise ValueError(f"with size = {list(self.size)}, points must be pixels, not fractions")
        if not _is_convex(self.normalized_points):
            raise ValueError("points must be in order around a convex area, with no three in line")
        if not _is_convex(self.compute_ground_corners()):
            raise ValueError(f"no convex area has distances_m = {list(self.distances_m)}")
        min_height = self.head_height_m + _MIN_CLEARANCE_M
        if self.camera_height_m is not None and self.camera_height_m < min_height:
            raise ValueError(
                f"camera_height_m must be >= {min_height:g}, above the heads, "
                f"got {self.camera_height_m:g}"
            )
        return self

    @property
    def normalized_points(self) -> Points:
        return np.divide(self.points, self.size)

    def compute_ground_corners(self) -> Points:
        """Return A, B, C and D in meters, with A at the origin and C on the x axis."""
        distances, (min_distance, max_distance) = self.distances_m, _DISTANCE_RANGE_M
        if not all(min_distance <= distance <= max_distance for distance in distances):
            raise ValueError(
                f"distances_m must be {min_distance} to {max_distance}, got {list(distances)}"
            )
        if len(distances) == 2 or (len(distances) == 4 and distances[:2] == distances[2:]):
            distances = (*distances[:2], *distances[:2], math.hypot(*distances[:2]))
        if len(distances) != 5:
            raise ValueError(
                "distances_m must be [AB, BC, CD, DA, AC], or [AB, BC] for a rectangle, "
                f"got {list(distances)}"
            )
        ab, bc, cd, da, ac = distances
        (bx, by), (dx, dy) = _locate_apex(ac, ab, bc), _locate_apex(ac, da, cd)
        return np.array([[0, 0], [bx, -by], [ac, 0], [dx, dy]])

    def resolve_camera_height(self, image_size: ImageSize) -> float | None:
        """Return the given or the estimated height in meters; None if it has no effect."""
        if self.camera_height_m or not self.head_height_m:
            return self.camera_height_m
        view_points = convert_pixels_to_view(self.normalized_points * image_size, image_size)
        height = _estimate_camera_height(self.compute_ground_corners(), view_points)
        if height is None or height < self.head_height_m + _MIN_CLEARANCE_M:
            raise UsageError(
                "the camera's height cannot be estimated from these ground points; check their "
                "distances, and give camera_height_m"
            )
        return height


def fit_homography(source: Points, target: Points) -> Homography:
    """Return the mapping between two convex quadrilaterals, with a positive depth inside them."""
    homography = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(homography / (homography[2] @ [*source.mean(axis=0), 1]))


def load_ground_plane(path: Path) -> GroundPlane:
    fields = read_toml(path, lambda cause: ZonesError(f"ground {path}: {cause}"))
    try:
        return GroundPlane.model_validate(fields)
    except ValidationError as error:
        raise ZonesError(f"ground {path}: {format_validation_error(error)}") from None


def _locate_apex(base: float, left_side: float, right_side: float) -> tuple[float, float]:
    """Return the apex of a triangle on the x axis. Impossible side lengths give a height of 0."""
    x = (base**2 + left_side**2 - right_side**2) / (2 * base)
    return x, math.sqrt(max(left_side**2 - x**2, 0))


def _is_convex(vertices: Points) -> bool:
    edges = np.roll(vertices, -1, axis=0) - vertices
    cross_products = np.linalg.det(np.stack([edges, np.roll(edges, -1, axis=0)], axis=1))
    tolerance = 1e-5 * np.square(edges).sum()
    return bool((cross_products > tolerance).all() or (cross_products < -tolerance).all())


def _estimate_camera_height(ground_corners: Points, view_points: Points) -> float | None:
    """Decompose the homography for a pinhole camera whose axis is at the image center."""
    homography = fit_homography(ground_corners, view_points)
    depths = convert_to_rays(ground_corners) @ homography[2]
    if depths.max() < _MIN_DEPTH_RATIO * depths.min():
        return None
    # The ground's two axes are orthogonal and equally long exactly if x² + y² + (f z)² = 0 for
    # their complex combination.
    x, y, z = homography[:, 0] + 1j * homography[:, 1]
    focal_length = math.sqrt(max((-(x**2 + y**2) / z**2).real, 0))
    if not _FOCAL_LENGTH_RANGE[0] < focal_length < _FOCAL_LENGTH_RANGE[1]:
        return None
    pose = np.diag([1, 1, focal_length]) @ homography
    axis_lengths = np.linalg.svd(pose[:, :2], compute_uv=False)
    if axis_lengths[0] > (1 + _MAX_AXIS_ERROR) * axis_lengths[1]:
        return None
    return float(abs(np.linalg.det(pose)) / axis_lengths.prod() ** 1.5)
