"""The merge tree of a map's superlevel sets (TopoCount, Algorithm 1), as one Numba kernel.

Pixels are ordered by value, with ties broken by raster position, so each has a well-defined set of
higher neighbors, stored as an 8-bit mask. A mode has none, and components can merge only where the
set has several connected groups. The kernel sorts and visits only those saddle candidates, and
finds their components by following higher neighbors.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from headcount.core.jit import jit_compile

# The offset (dy, dx) of each bit. The first four come earlier in raster order.
_NEIGHBOR_OFFSETS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))


@cache
def build_neighbor_group_table(connectivity: int) -> NDArray[np.int8]:
    """Return (256, 5): per neighbor mask, its group count and then one bit of each group."""

    def are_adjacent(first_offset: tuple[int, int], second_offset: tuple[int, int]) -> bool:
        dy, dx = abs(first_offset[0] - second_offset[0]), abs(first_offset[1] - second_offset[1])
        return (max(dy, dx) if connectivity == 8 else dy + dx) == 1

    table = np.zeros((256, 5), np.int8)
    for bits in range(256):
        unvisited_offsets = {
            offset for bit, offset in enumerate(_NEIGHBOR_OFFSETS) if bits >> bit & 1
        }
        for bit, offset in enumerate(_NEIGHBOR_OFFSETS):
            if offset in unvisited_offsets and are_adjacent(offset, (0, 0)):
                table[bits, 0] += 1
                table[bits, table[bits, 0]] = bit
                group = [offset]
                while group:
                    member = group.pop()
                    unvisited_offsets.discard(member)
                    group += [other for other in unvisited_offsets if are_adjacent(member, other)]
    return table


@jit_compile
def compute_merge_pairs(
    maps: NDArray[np.floating], minimum_indices: NDArray[np.int64], group_table: NDArray[np.int8]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Return the image, mode and saddle indices of every pair in finite `maps` (N, H, W).

    Each map's global maximum is paired with its entry of `minimum_indices` (N,).
    """
    map_count, height, width = maps.shape
    pitch = width + 2
    # A border of -inf makes bounds checks unnecessary.
    padded_map = np.full((height + 2) * pitch, -np.inf, maps.dtype)
    flat_offsets = np.array([dy * pitch + dx for dy, dx in _NEIGHBOR_OFFSETS])
    neighbor_bits = np.zeros(len(padded_map), np.uint8)
    parent = np.empty(len(padded_map), np.int32)
    saddle_candidates = np.empty(height * width + 1, np.int32)
    max_pair_count = map_count * ((height * width + 1) // 2)
    images, modes = np.empty(max_pair_count, np.int64), np.empty(max_pair_count, np.int64)
    saddles = np.empty(max_pair_count, np.int64)
    pair_count = 0
    for image in range(map_count):
        for y in range(height):
            row, source = padded_map[(y + 1) * pitch + 1 :], maps[image, y]
            for x in range(width):
                row[x] = source[x]
        _compare_neighbors(padded_map, pitch, neighbor_bits)
        candidate_count = 0
        for y in range(height):
            row_start = (y + 1) * pitch + 1
            row_bits = neighbor_bits[row_start : row_start + width]
            for x in range(width):
                saddle_candidates[np.uintp(candidate_count)] = row_start + x
                candidate_count += group_table[row_bits[x], 0] > 1

        parent[:] = 0  # pixel 0 is padding, so 0 can mean "not visited"
        for saddle in _sort_descending(saddle_candidates[:candidate_count], padded_map):
            group = group_table[neighbor_bits[saddle]]
            elder = _find_root(
                saddle + flat_offsets[group[1]], parent, neighbor_bits, group_table, flat_offsets
            )
            for member in range(2, group[0] + 1):
                younger = _find_root(
                    saddle + flat_offsets[group[member]],
                    parent,
                    neighbor_bits,
                    group_table,
                    flat_offsets,
                )
                if younger == elder:
                    continue
                if padded_map[younger] > padded_map[elder] or (
                    padded_map[younger] == padded_map[elder] and younger < elder
                ):
                    elder, younger = younger, elder
                parent[younger] = elder
                if padded_map[younger] > padded_map[saddle]:  # else a plateau, not a mode
                    images[pair_count] = image
                    modes[pair_count] = _remove_padding(younger, pitch)
                    saddles[pair_count] = _remove_padding(saddle, pitch)
                    pair_count += 1

        images[pair_count] = image
        modes[pair_count] = _remove_padding(
            _find_root(pitch + 1, parent, neighbor_bits, group_table, flat_offsets), pitch
        )
        saddles[pair_count] = minimum_indices[image]
        pair_count += 1
    return images[:pair_count], modes[:pair_count], saddles[:pair_count]


@jit_compile
def _remove_padding(pixel: int, pitch: int) -> int:
    return pixel - pitch + 1 - 2 * (pixel // pitch)


@jit_compile
def _compare_neighbors(
    padded_map: NDArray[np.floating], pitch: int, neighbor_bits: NDArray[np.uint8]
) -> None:
    """Set each pixel's mask of higher neighbors, in one flat loop that LLVM vectorizes."""
    row_above, current_row, row_below, bits = (
        padded_map,
        padded_map[pitch:],
        padded_map[2 * pitch :],
        neighbor_bits[pitch + 1 :],
    )
    for i in range(len(row_below) - 2):
        value = current_row[i + 1]
        bits[i] = (
            (row_above[i] >= value)
            | (row_above[i + 1] >= value) << 1
            | (row_above[i + 2] >= value) << 2
            | (current_row[i] >= value) << 3
            | (current_row[i + 2] > value) << 4
            | (row_below[i] > value) << 5
            | (row_below[i + 1] > value) << 6
            | (row_below[i + 2] > value) << 7
        )


@jit_compile
def _sort_descending(
    pixels: NDArray[np.int32], padded_map: NDArray[np.floating]
) -> NDArray[np.int32]:
    """Stable radix sort by value. A comparison sort would dominate the kernel's time."""
    values = np.empty(len(pixels), np.float64)
    for i in range(len(pixels)):
        values[i] = padded_map[pixels[i]] + 0.0  # normalizes -0.0 to 0.0
    keys = values.view(np.int64)
    for i in range(len(keys)):
        keys[i] ^= 0x7FFF_FFFF_FFFF_FFFF if keys[i] >= 0 else 0
    key_buffer, pixel_buffer = np.empty_like(keys), np.empty_like(pixels)
    bucket_starts = np.empty(256, np.uint32)
    for shift in range(24 if padded_map.itemsize == 4 else 0, 64, 8):
        bucket_starts[:] = 0
        for key in keys:
            bucket_starts[key >> shift & 255] += 1
        start = 0
        for digit in range(256):
            bucket_starts[digit], start = start, start + bucket_starts[digit]
        for i in range(len(keys)):
            digit = keys[i] >> shift & 255
            index = bucket_starts[digit]
            key_buffer[index], pixel_buffer[index] = keys[i], pixels[i]
            bucket_starts[digit] = index + 1
        keys, key_buffer, pixels, pixel_buffer = key_buffer, keys, pixel_buffer, pixels
    return pixels


@jit_compile
def _find_root(
    pixel: int,
    parent: NDArray[np.int32],
    neighbor_bits: NDArray[np.uint8],
    group_table: NDArray[np.int8],
    flat_offsets: NDArray[np.int64],
) -> int:
    """Return the maximum of the component of `pixel`: union-find with path compression."""
    root = pixel
    while True:
        if parent[root] == 0:
            bits = neighbor_bits[root]
            if group_table[bits, 0] == 0:
                break
            parent[root] = root + flat_offsets[group_table[bits, 1]]
        root = parent[root]
    while pixel != root:
        next_pixel = parent[pixel]
        parent[pixel] = root
        pixel = next_pixel
    return root
