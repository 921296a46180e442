"""The picture of a mosaic, painted one view at a time, and the outlines of its regions."""

import math

import cv2
import numpy as np

from headcount.core.array_types import ImageArray, Points, get_image_size
from headcount.mosaic.layout import MosaicLayout

_MAX_LABEL_CELLS = 1_000_000
_MAX_REMAP_SIDE = 32_000  # OpenCV's limit is 32,767
_BACKGROUND_LEVEL = 32


class MosaicCanvas:
    """Shows each location from the view that counts it. There is no blending to hide a seam."""

    def __init__(self, layout: MosaicLayout) -> None:
        width, height = layout.projection.size
        self._layout = layout
        self._cell_size = math.ceil(math.sqrt(width * height / _MAX_LABEL_CELLS))
        self._owners = np.full(layout.compute_grid_shape(self._cell_size), -1, np.int16)
        best_quality = np.zeros(self._owners.shape, np.float32)
        for index in layout.views:
            window, quality = layout.compute_quality_map(index, self._cell_size)
            self._owners[window][quality > best_quality[window]] = index
            best_quality[window] = np.maximum(best_quality[window], quality)
        self.image = np.full((height, width, 3), _BACKGROUND_LEVEL, np.uint8)

    def paint_view(self, index: int, image: ImageArray) -> None:
        view, cell_size = self._layout.views[index], self._cell_size
        is_owned = (self._owners == index).astype(np.uint8)
        left, top, column_count, row_count = cv2.boundingRect(is_owned)
        if not column_count:
            return
        # Coordinates are computed per cell and interpolated; the margin avoids extrapolation.
        window = slice(top - 1, top + row_count + 1), slice(left - 1, left + column_count + 1)
        pixels = view.convert_rays_to_pixels(self._layout.compute_cell_rays(window, cell_size))
        is_owned = is_owned[top : top + row_count, left : left + column_count]
        steps = np.linalg.norm(np.diff(pixels, axis=1)[1:-1, 1:][is_owned > 0], axis=-1)
        scale_factor = min(1, cell_size / np.median(steps), _MAX_REMAP_SIDE / max(view.size))
        if scale_factor < 0.99:  # `remap` does not antialias
            size = [max(1, round(side * scale_factor)) for side in view.size]
            image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        pixels = (pixels * np.divide(get_image_size(image), view.size) - 0.5).astype(np.float32)
        pixel_map = cv2.resize(pixels, None, fx=cell_size, fy=cell_size)
        pixel_map = pixel_map[cell_size:-cell_size, cell_size:-cell_size]
        warped_image = cv2.remap(
            image, pixel_map, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        mask = is_owned.repeat(cell_size, axis=0).repeat(cell_size, axis=1).astype(bool)
        region = self.image[top * cell_size :, left * cell_size :][: len(mask), : mask.shape[1]]
        visible_window = slice(region.shape[0]), slice(region.shape[1])
        np.copyto(region, warped_image[visible_window], where=mask[visible_window][..., None])

    def trace_seams(self) -> list[Points]:
        """Return the closed outline of every region, in mosaic pixels."""
        outlines = []
        for index in self._layout.views:
            is_owned = (self._owners == index).astype(np.uint8)
            for contour in cv2.findContours(is_owned, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
                vertices = cv2.approxPolyDP(contour, 1, closed=True).reshape(-1, 2)
                outlines.append((vertices.astype(np.float64) + 0.5) * self._cell_size)
        return outlines
