"""The surface on which a mosaic is displayed: a plane, or a sphere for a wide pan.

The projection affects only the picture and its coordinates, never which view counts a person.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from headcount.core.array_types import ImageSize, Points
from headcount.mosaic.homography import (
    Homography,
    Rays,
    convert_to_rays,
    normalize_homography,
    project_rays,
    sample_view_grid,
)

MAX_MOSAIC_PIXELS = 16_000_000
_MAX_MOSAIC_SIDE = 16_000
_MAX_DEPTH_RATIO = 3.0  # within one view; a plane would stretch it by this ratio squared or more
_FOCAL_LENGTHS = np.geomspace(0.25, 50, 400)  # view coordinates
_LEVELING_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Projection:
    """Converts between rays and mosaic pixels: `pixels = (surface - origin) * scale_factor`."""

    is_planar: bool
    origin: Points
    scale_factor: float
    size: ImageSize

    def convert_rays_to_pixels(self, rays: Rays) -> Points:
        return (_project_to_surface(rays, self.is_planar) - self.origin) * self.scale_factor

    def convert_pixels_to_rays(self, pixels: Points) -> Rays:
        surface_points = pixels / self.scale_factor + self.origin
        if self.is_planar:
            return convert_to_rays(surface_points)
        longitude, latitude = np.moveaxis(surface_points, -1, 0)
        radius = np.cos(latitude)
        coordinates = radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)
        return np.stack(coordinates, axis=-1)


def fit_projection(
    transforms: Mapping[int, Homography], sizes: Mapping[int, ImageSize]
) -> tuple[Projection, dict[int, Homography]]:
    """Return a projection that holds every view, and `transforms` in that projection's frame."""
    matrices = np.array(list(transforms.values()))
    grids = convert_to_rays(np.array([sample_view_grid(sizes[index], 9) for index in transforms]))
    rays = grids @ matrices.mT  # (view, point, 3)
    inverses = np.linalg.inv(matrices)
    depth_ratios = [_compute_max_depth_ratio(rays, inverse) for inverse in inverses]
    reference = int(np.argmin(np.round(depth_ratios, 2)))
    matrices, is_planar = inverses[reference] @ matrices, depth_ratios[reference] < _MAX_DEPTH_RATIO
    if not is_planar:
        matrices = _rectify_rotations(matrices, grids)
    surface_points = _project_to_surface(grids @ matrices.mT, is_planar)
    origin, surface_size = surface_points.min(axis=(0, 1)), np.ptp(surface_points, axis=(0, 1))
    # Adjacent grid points are an eighth of a view's width apart.
    spacings = np.median(np.linalg.norm(np.diff(surface_points, axis=1), axis=2), axis=1)
    native_scale = np.median([sizes[index].width / 8 for index in transforms] / spacings)
    scale_factor = min(
        native_scale,
        math.sqrt(MAX_MOSAIC_PIXELS / surface_size.prod()),
        _MAX_MOSAIC_SIDE / surface_size.max(),
    )
    size = ImageSize(*(max(1, round(side)) for side in surface_size * scale_factor))
    projection = Projection(is_planar, origin, float(scale_factor), size)
    return projection, dict(zip(transforms, map(normalize_homography, matrices), strict=True))


def _project_to_surface(rays: Rays, is_planar: bool) -> Points:
    if is_planar:
        return project_rays(rays)
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], axis=-1)


def _compute_max_depth_ratio(rays: Rays, to_reference: Homography) -> float:
    depths = rays @ to_reference[2]
    return float((depths.max(axis=1) / depths.min(axis=1)).max()) if depths.min() > 0 else math.inf


def _rectify_rotations(matrices: Homography, grids: Rays) -> Homography:
    """Move `matrices` to a metric frame with a level horizon and the pan centered on +z."""

    def compute_skew(focal_length: float) -> float:
        """With the true focal length, each matrix is a rotation with scaled columns."""
        axes = np.diag([1, 1, focal_length]) @ matrices
        lengths = np.linalg.norm(axes, axis=1, keepdims=True)
        cosines = (axes / lengths).mT @ (axes / lengths) - np.eye(3)
        aspect_errors = np.log(lengths[..., 0] / lengths[..., 1])
        return float(np.square(cosines).sum() + np.square(aspect_errors).sum())

    matrices = np.diag([1, 1, min(_FOCAL_LENGTHS, key=compute_skew)]) @ matrices
    axes = matrices / np.linalg.norm(matrices, axis=1, keepdims=True)
    right_axes, forward_axes = axes[..., 0], axes[..., 2]
    # People hold a camera level, so the vertical is the direction normal to all its x axes.
    scatter = right_axes.T @ right_axes + _LEVELING_WEIGHT * forward_axes.T @ forward_axes
    eigenvectors = np.linalg.eigh(scatter).eigenvectors
    down_direction = eigenvectors[:, 0] * math.copysign(
        1, axes[..., 1].sum(axis=0) @ eigenvectors[:, 0]
    )
    right = eigenvectors[:, 2]
    matrices = np.array([right, down_direction, np.cross(right, down_direction)]) @ matrices
    # The mosaic is cut in the widest range of longitudes that no view shows.
    longitudes = np.sort(_project_to_surface(grids @ matrices.mT, False)[..., 0], axis=None)
    gaps = np.diff(longitudes, append=longitudes[0] + math.tau)
    center = longitudes[gaps.argmax()] + gaps.max() / 2 + math.pi
    cosine, sine = math.cos(center), math.sin(center)
    return np.asarray(np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]]) @ matrices)
