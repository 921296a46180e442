"""Kernels that draw the targets of one crop. A region is (left, top, right, bottom) in pixels."""

import math

import numpy as np
from numpy.random import normal, random, uniform
from numpy.typing import NDArray

from headcount.core.jit import jit_compile
from headcount.learn.data.mosaic.label_table import CENTER_X, CENTER_Y, HEIGHT, WIDTH, FloatArray

LIKELIHOOD_STRIDE, DENSITY_STRIDE = 2, 4
SIGMA = 4  # in a crop's heads, this column replaces NEIGHBOR_DISTANCE
MIN_SIGMA, SIGMA_PER_HEAD_SIZE = 2.0, 0.13  # added in quadrature

_ASSIGNMENT_RADIUS = 3.0  # in sigmas

Region = tuple[int, int, int, int]


@jit_compile
def compute_sigma(head_size: float, neighbor_distance: float) -> float:
    """Return the width of a head's Gaussian, which must not merge with its neighbor's."""
    sigma = math.hypot(MIN_SIGMA, SIGMA_PER_HEAD_SIZE * head_size)
    return max(1.5, min(sigma, 0.3 * neighbor_distance))


@jit_compile
def get_cell_window(
    x: float, y: float, radius_x: float, radius_y: float, region: Region, stride: int
) -> Region:
    """Return the cells of `region` that overlap the rectangle around (x, y)."""
    return (
        int(max(x - radius_x, region[0]) / stride),
        int(max(y - radius_y, region[1]) / stride),
        math.ceil(max(min(x + radius_x, region[2]), 0) / stride),
        math.ceil(max(min(y + radius_y, region[3]), 0) / stride),
    )


@jit_compile
def assign_cells(
    head_indices: NDArray[np.int16], heads: FloatArray, index: int, region: Region
) -> None:
    """Assign to head `index` the nearby cells that no other head is closer to, in sigmas."""
    head = heads[index]
    radius = _ASSIGNMENT_RADIUS * head[SIGMA]
    left, top, right, bottom = get_cell_window(
        head[CENTER_X], head[CENTER_Y], radius, radius, region, LIKELIHOOD_STRIDE
    )
    for row in range(top, bottom):
        for column in range(left, right):
            limit, other_index = _ASSIGNMENT_RADIUS**2, head_indices[row, column]
            if other_index:
                limit = _compute_squared_distance(heads, other_index, row, column)
            if _compute_squared_distance(heads, index, row, column) < limit:
                head_indices[row, column] = index


@jit_compile
def _compute_squared_distance(heads: FloatArray, index: int, row: int, column: int) -> float:
    dx = (column + 0.5) * LIKELIHOOD_STRIDE - heads[index, CENTER_X]
    dy = (row + 0.5) * LIKELIHOOD_STRIDE - heads[index, CENTER_Y]
    return (dx * dx + dy * dy) / heads[index, SIGMA] ** 2


@jit_compile
def add_density(density: FloatArray, x: float, y: float, head_size: float, region: Region) -> None:
    """Add a Gaussian that sums to 1 within `region`, which contains (x, y)."""
    sigma = max(2.5, 0.18 * head_size)
    left, top, right, bottom = get_cell_window(x, y, 3 * sigma, 3 * sigma, region, DENSITY_STRIDE)
    column_weights = _compute_gaussian_weights(left, right, x, sigma)
    row_weights = _compute_gaussian_weights(top, bottom, y, sigma)
    for row in range(top, bottom):
        for column in range(left, right):
            density[row, column] += row_weights[row - top] * column_weights[column - left]


@jit_compile
def _compute_gaussian_weights(
    start: int, stop: int, center: float, sigma: float
) -> NDArray[np.float64]:
    weights = np.empty(stop - start)
    for cell in range(start, stop):
        weights[cell - start] = math.exp(
            -0.5 * (((cell + 0.5) * DENSITY_STRIDE - center) / sigma) ** 2
        )
    return weights / weights.sum()


@jit_compile
def draw_flow(flow: FloatArray, heads: FloatArray) -> None:
    """Draw the displacement (h, w, 2) in pixels from a crop to a synthetic previous frame.

    Motion must not identify heads: some people stand still, and other shapes move too.
    """
    crop_size = len(flow) * DENSITY_STRIDE
    speed = 0.02 * 150 ** random()  # in head sizes; from consecutive frames to seconds apart
    moving_fraction, moving_count, typical_size = random(), 0, 25.0
    for head in heads:
        typical_size = math.sqrt(head[WIDTH] * head[HEIGHT])
        if random() < moving_fraction:
            _draw_moving_figure(flow, head[CENTER_X], head[CENTER_Y], typical_size, speed)
            moving_count += 1
    for _ in range(np.random.poisson(2 + moving_count / 3)):
        size = min(120.0, typical_size * math.exp(normal(0, 0.5)))
        _draw_moving_figure(flow, random() * crop_size, random() * crop_size, size, speed)


@jit_compile
def _draw_moving_figure(flow: FloatArray, x: float, y: float, size: float, speed: float) -> None:
    """Shift an elliptical head, body or both, at the present and at the previous position."""
    dx, dy = normal(0, speed * size), normal(0, speed * size / 2)
    x, y = x + normal(0, 0.1 * size), y + normal(0, 0.1 * size)
    body_radius, part_choice = uniform(0.8, 3.2) * size, random()
    for center_x, center_y in ((x, y), (x - dx, y - dy)):
        if part_choice < 0.85:
            _fill_ellipse(flow, center_x, center_y, 0.65 * size, 0.7 * size, dx, dy)
        if part_choice > 0.15:
            body_y = center_y + 0.3 * size + body_radius
            _fill_ellipse(flow, center_x, body_y, 1.2 * size, body_radius, dx, dy)


@jit_compile
def _fill_ellipse(
    flow: FloatArray, x: float, y: float, radius_x: float, radius_y: float, dx: float, dy: float
) -> None:
    crop_size = len(flow) * DENSITY_STRIDE
    crop_region = (0, 0, crop_size, crop_size)
    left, top, right, bottom = get_cell_window(
        x, y, radius_x, radius_y, crop_region, DENSITY_STRIDE
    )
    for row in range(top, bottom):
        row_term = (((row + 0.5) * DENSITY_STRIDE - y) / radius_y) ** 2
        for column in range(left, right):
            if row_term + (((column + 0.5) * DENSITY_STRIDE - x) / radius_x) ** 2 < 1:
                flow[row, column, 0], flow[row, column, 1] = dx, dy
