"""The partition of a mosaic: each location belongs to the one view that shows it best."""

import heapq
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageSize, Points
from headcount.mosaic.features import ViewFeatures
from headcount.mosaic.homography import (
    Homography,
    Rays,
    convert_pixels_to_view,
    convert_to_rays,
    convert_view_to_pixels,
    get_half_extent,
    project_rays,
    sample_view_grid,
)
from headcount.mosaic.projection import Projection, fit_projection

Window = tuple[slice, slice]  # rows, columns

_SELECTION_CELLS_PER_VIEW = 15_000
_MAX_SELECTION_CELLS = 1_000_000
_MIN_IMPROVEMENT = 1.25  # quality ratio that justifies another seam
# Gains are per cell of the view, and a newly covered cell gains at least 1.
_MIN_GAIN, _MINOR_GAIN = 0.005, 0.08
_MINOR_WEIGHT = 0.3  # a view that adds only a sliver gets no seams through its neighbors
_UNCOVERED_QUALITY = 0.05  # of the median view's best quality
_FALLBACK_WEIGHT = 1e-3
_MIN_BORDER_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class PlacedView:
    """A view whose `transform`, of determinant 1, maps its view coordinates to mosaic rays."""

    size: ImageSize
    transform: Homography
    weight: float

    def convert_pixels_to_rays(self, pixels: Points) -> Rays:
        return convert_to_rays(convert_pixels_to_view(pixels, self.size)) @ self.transform.T

    def convert_rays_to_pixels(self, rays: Rays) -> Points:
        points = project_rays(rays @ np.linalg.inv(self.transform).T)
        return convert_view_to_pixels(points, self.size)

    def compute_quality(self, rays: Rays) -> NDArray[np.float64]:
        """Return the resolution along `rays`, times `weight`; 0 outside the view.

        It falls toward the border, where heads are cut off and the lens is at its worst.
        """
        local_rays = rays @ np.linalg.inv(self.transform).T
        margins = 1 - np.square(project_rays(local_rays) / get_half_extent(self.size))
        is_inside = (margins[..., 0] >= 0) & (margins[..., 1] >= 0)
        border_weight = np.sqrt(abs(margins[..., 0] * margins[..., 1])) + _MIN_BORDER_WEIGHT
        # A homography of determinant 1 scales areas by the inverse cube of the depth.
        resolution = max(self.size) / np.where(is_inside, local_rays[..., 2], 1) ** 1.5
        return np.where(is_inside, self.weight * resolution * border_weight, 0)


@dataclass(frozen=True, eq=False)
class MosaicLayout:
    projection: Projection
    views: dict[int, PlacedView]  # by the index of the registered view

    def find_owners(self, rays: Rays) -> NDArray[np.int64]:
        """Return the index of the best view along each of `rays` (K, 3)."""
        qualities = [view.compute_quality(rays) for view in self.views.values()]
        return np.asarray(np.array(list(self.views))[np.argmax(qualities, axis=0)])

    def find_window(self, index: int, cell_size: float) -> Window:
        """Return the cells of a grid over the mosaic that bound one view."""
        view = self.views[index]
        rays = convert_to_rays(sample_view_grid(view.size, 33)) @ view.transform.T
        cells = self.projection.convert_rays_to_pixels(rays) / cell_size
        row_count, column_count = self.compute_grid_shape(cell_size)
        left, top = np.floor(cells.min(axis=0)).astype(int).clip(min=0)
        right, bottom = np.ceil(cells.max(axis=0)).astype(int)
        if right - left > 0.9 * column_count:  # a view across the cut of a full turn
            left, right = 0, column_count
        return slice(top, min(bottom, row_count)), slice(left, min(right, column_count))

    def compute_grid_shape(self, cell_size: float) -> tuple[int, int]:
        width, height = self.projection.size
        return math.ceil(height / cell_size), math.ceil(width / cell_size)

    def compute_cell_rays(self, window: Window, cell_size: float) -> Rays:
        rows, columns = np.mgrid[window]
        pixels = (np.dstack([columns, rows]) + 0.5) * cell_size
        return self.projection.convert_pixels_to_rays(pixels)

    def compute_quality_map(
        self, index: int, cell_size: float
    ) -> tuple[Window, NDArray[np.float32]]:
        window = self.find_window(index, cell_size)
        quality = self.views[index].compute_quality(self.compute_cell_rays(window, cell_size))
        return window, quality.astype(np.float32)


def create_layout(
    features: Sequence[ViewFeatures],
    transforms: Mapping[int, Homography],
    optional_indices: Collection[int] = (),
) -> MosaicLayout:
    """Lay out the registered views with few seams, because a person can cross one between shots.

    A view that adds almost nothing is dropped if it is in `optional_indices`. Otherwise it owns
    only what no other view covers.
    """
    sizes = {index: features[index].size for index in transforms}
    projection, transforms = fit_projection(transforms, sizes)
    views = {
        index: PlacedView(sizes[index], transform, features[index].detail)
        for index, transform in transforms.items()
    }
    weights = _select_views(MosaicLayout(projection, views))
    weighted_views = {
        index: replace(view, weight=view.weight * weights.get(index, _FALLBACK_WEIGHT))
        for index, view in views.items()
        if index in weights or index not in optional_indices
    }
    return MosaicLayout(projection, weighted_views)


def _select_views(layout: MosaicLayout) -> dict[int, float]:
    """Greedily add the view that most raises the summed log quality. Return each one's weight."""
    windows = [layout.find_window(index, 1) for index in layout.views]
    areas = [(rows.stop - rows.start) * (columns.stop - columns.start) for rows, columns in windows]
    cell_area = max(
        float(np.median(areas)) / _SELECTION_CELLS_PER_VIEW,
        math.prod(layout.projection.size) / _MAX_SELECTION_CELLS,
    )
    cell_size = math.sqrt(cell_area)
    maps = {index: layout.compute_quality_map(index, cell_size) for index in layout.views}
    floor = _UNCOVERED_QUALITY * np.median([quality.max(initial=0) for _, quality in maps.values()])
    utilities = {
        index: np.where(quality > 0, np.log(np.maximum(quality / floor, math.e)), 0)
        for index, (_, quality) in maps.items()
    }
    required_utility = np.zeros(layout.compute_grid_shape(cell_size))
    # Gains only fall as views are added, so an outdated gain is an upper bound.
    queue, weights = [(-math.inf, index) for index in layout.views], {}
    while queue:
        _, index = heapq.heappop(queue)
        utility, required = utilities[index], required_utility[maps[index][0]]
        gain = float((utility - required).clip(min=0).sum())
        if gain < _MIN_GAIN * np.count_nonzero(utility):
            continue
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
            continue
        weights[index] = 1 if gain >= _MINOR_GAIN * np.count_nonzero(utility) else _MINOR_WEIGHT
        np.maximum(required, utility + math.log(_MIN_IMPROVEMENT), out=required, where=utility > 0)
    return weights
