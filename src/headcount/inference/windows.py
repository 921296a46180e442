"""Rectangular windows of an image or a map, as tuples of slices."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from headcount.core.array_types import BoolArray, ceil_divide, round_up

Window = tuple[slice, ...]  # rows, columns


def compute_tiles(shape: tuple[int, ...], max_side: int, multiple: int = 1) -> Iterator[Window]:
    """Partition `shape` into similar tiles of about `max_side` at most, aligned to `multiple`."""

    def split_axis(length: int) -> list[slice]:
        tile_count = ceil_divide(length, max_side)
        step = round_up(ceil_divide(length, tile_count), multiple)
        return [slice(start, min(start + step, length)) for start in range(0, length, step)]

    return product(*map(split_axis, shape))


def expand_window(window: Window, shape: tuple[int, ...], margin: int, multiple: int = 1) -> Window:
    """Add at least `margin` on each side, aligned to `multiple` and clipped to `shape`."""
    return tuple(
        slice(
            max(0, (span.start - margin) // multiple * multiple),
            min(length, round_up(span.stop + margin, multiple)),
        )
        for span, length in zip(window, shape, strict=True)
    )


def downscale_window(window: Window, stride: int) -> Window:
    """Return the cells of size `stride` that `window` intersects."""
    return tuple(slice(span.start // stride, ceil_divide(span.stop, stride)) for span in window)


def find_bounding_window(mask: BoolArray) -> Window | None:
    """Return the smallest window that holds the true cells of `mask`, (H, W) or (H, W, C)."""
    row_indices = np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1))
    if not len(row_indices):
        return None
    column_indices = np.nonzero(mask.any(axis=0))[0]
    return tuple(
        slice(int(indices[0]), int(indices[-1]) + 1) for indices in (row_indices, column_indices)
    )


def crop_windows_to_mask(
    windows: Iterable[Window], mask: BoolArray, stride: int, margin_cells: int
) -> Iterator[Window]:
    """Shrink each window to its true cells of `mask` plus a margin; drop windows with none."""
    for window in windows:
        if bounds := find_bounding_window(mask[downscale_window(window, stride)]):
            yield tuple(
                slice(
                    max(span.start, (span.start // stride + cells.start - margin_cells) * stride),
                    min(span.stop, (span.start // stride + cells.stop + margin_cells) * stride),
                )
                for span, cells in zip(window, bounds, strict=True)
            )
