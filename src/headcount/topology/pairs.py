"""Persistence pairs: every mode of a likelihood map with the saddle at which it merges."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headcount.core.cpu import count_usable_cores
from headcount.errors import UsageError
from headcount.topology.merge_tree import build_neighbor_group_table, compute_merge_pairs

MAX_MAP_PIXELS = 500_000_000  # the kernel's indices, padding included, are 32-bit
_PIXELS_PER_JOB = 1 << 17  # amortizes a thread's dispatch cost


@dataclass(frozen=True, eq=False)
class PersistencePairs:
    """Flat arrays with one entry per mode, grouped by image, each image's top mode last.

    Attributes:
        image: Which map of the stack the mode is in; 0 for a single map.
        mode: The mode's pixel as a flat index into its map: `y, x = divmod(mode, width)`.
        saddle: The pixel, indexed alike, at which it merges into a higher mode. The top mode never
            merges and pairs with the map's minimum.
        persistence: The value at the mode minus the value at the saddle.
    """

    image: NDArray[np.int64]
    mode: NDArray[np.int64]
    saddle: NDArray[np.int64]
    persistence: NDArray[np.floating]

    def __len__(self) -> int:
        return len(self.mode)


def persistence_pairs(
    likelihood: ArrayLike, connectivity: int = 8, threads: int | None = None
) -> PersistencePairs:
    """The 0-dimensional persistence of the superlevel sets of one map or a stack of maps.

    The result is exact on ties: a plateau is one mode, placed at its first pixel in raster order,
    and of two equal modes the earlier one survives.

    Args:
        likelihood: Finite real values, (H, W) or (N, H, W).
        connectivity: 8 if diagonal pixels touch, 4 if not.
        threads: The number of threads for a stack; by default one per usable core.
    """
    maps = _validate_and_stack(likelihood)
    if connectivity not in (4, 8):
        raise UsageError(f"connectivity must be 4 or 8, got {connectivity!r}")
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1, got {threads}")
    group_table = build_neighbor_group_table(connectivity)
    map_count, height, width = maps.shape
    maps_per_job = max(1, _PIXELS_PER_JOB // (height * width))

    def compute_job_pairs(start: int) -> list[NDArray[np.int64]]:
        job = maps[start : start + maps_per_job]
        minimum_indices = job.reshape(-1, height * width).argmin(axis=1)
        image, mode, saddle = compute_merge_pairs(job, minimum_indices, group_table)
        return [image + start, mode, saddle]

    job_starts = range(0, max(map_count, 1), maps_per_job)
    if len(job_starts) == 1 or (threads := threads or count_usable_cores()) == 1:
        parts = [compute_job_pairs(start) for start in job_starts]
    else:
        # A per-call executor is fork-safe: no worker thread outlives the call.
        with ThreadPoolExecutor(threads) as executor:
            parts = list(executor.map(compute_job_pairs, job_starts))
    image, mode, saddle = (np.concatenate(column) for column in zip(*parts, strict=True))
    values, map_offsets = maps.ravel(), image * (height * width)
    persistence = values[map_offsets + mode] - values[map_offsets + saddle]
    return PersistencePairs(image, mode, saddle, persistence)


def _validate_and_stack(likelihood: ArrayLike) -> NDArray[np.floating]:
    maps = np.asarray(likelihood)
    if maps.ndim not in (2, 3) or 0 in maps.shape[-2:]:
        raise UsageError(f"likelihood must have shape (H, W) or (N, H, W), got {maps.shape}")
    if maps.dtype.kind not in "biuf":
        raise UsageError(f"likelihood must hold real numbers, got {maps.dtype}")
    if maps.shape[-2] * maps.shape[-1] > MAX_MAP_PIXELS:
        raise UsageError(
            f"likelihood must have at most {MAX_MAP_PIXELS:,} pixels per map, got {maps.shape}"
        )
    if not np.isfinite(maps).all():
        raise UsageError("likelihood must be finite, got NaN or infinite values")
    dtype = np.float32 if np.can_cast(maps.dtype, np.float32) else np.float64
    return np.ascontiguousarray(maps.reshape(-1, *maps.shape[-2:]), dtype)
