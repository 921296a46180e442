"""Histograms of stay durations, in logarithmic bins from 1 s to about 3 days."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

_BIN_COUNT = 256
_BIN_RATIO = 1.05  # a quantile is within 2.5% of the exact one
_ENTRY_DTYPE = np.dtype([("bin", "u1"), ("count", "<u2")])  # the stored form of a non-empty bin
_MAX_STAY_COUNT = 2**16 - 1  # stays of one duration that finish in one zone and interval


def compute_bin_index(seconds: float) -> int:
    return min(round(math.log(max(seconds, 1), _BIN_RATIO)), _BIN_COUNT - 1)


def add_to_histogram(encoded_histogram: bytes | None, counts_by_bin: Counter[int]) -> bytes:
    stored_counts = Counter(dict(np.frombuffer(encoded_histogram or b"", _ENTRY_DTYPE).tolist()))
    counts = sorted((stored_counts + counts_by_bin).items())
    entries = [(bin_index, min(count, _MAX_STAY_COUNT)) for bin_index, count in counts]
    return np.array(entries, _ENTRY_DTYPE).tobytes()


def decode_histogram(encoded_histograms: bytes | None) -> NDArray[np.float64]:
    """Return the count of each bin. Concatenated histograms give their sum."""
    entries = np.frombuffer(encoded_histograms or b"", _ENTRY_DTYPE)
    return np.bincount(entries["bin"], entries["count"], _BIN_COUNT).astype(np.float64)


def compute_quantile(bin_counts: NDArray[np.float64], quantile: float) -> float | None:
    """Return the nearest-rank quantile in seconds, or None for an empty histogram."""
    cumulative_counts = bin_counts.cumsum()
    if not cumulative_counts[-1]:
        return None
    rank = round(quantile * cumulative_counts[-1], 6)
    return round(_BIN_RATIO ** int(np.searchsorted(cumulative_counts, rank)), 1)
