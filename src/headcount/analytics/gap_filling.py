"""Adding a redetected occupant to the earlier frames in which the detector missed it."""

from collections.abc import Iterable, Reversible

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from headcount.analytics.occupant import Occupant, OccupiedFrame

_MIN_HIT_BALANCE = 2  # two stray detections are no evidence of a person between them


def fill_gaps(
    history: Reversible[OccupiedFrame], present_occupants: set[Occupant]
) -> set[Occupant]:
    """Add each established occupant in `present_occupants` to the frames since it was last seen.

    An occupant that appeared or moved during such a gap, and is now missing, may be the same head,
    displaced by leaning or by camera shake. The nearest one is replaced, so that the frame's count
    does not rise.

    Returns:
        The occupants that were replaced in any frame.
    """
    replaced_occupants = set()
    returned_occupants = [
        occupant for occupant in present_occupants if occupant.hit_balance >= _MIN_HIT_BALANCE
    ]
    for frame in reversed(history):
        returned_occupants = _sort_by_id(
            other for other in returned_occupants if other.last_seen_time < frame.time
        )
        if not returned_occupants:
            break
        missing_occupants = frame.occupants - present_occupants
        pools: dict[float, _OccupantPool] = {}
        for occupant in returned_occupants:
            gap_start = occupant.last_seen_time
            if gap_start not in pools:
                moved_occupants = _sort_by_id(
                    other for other in missing_occupants if other.last_move_time > gap_start
                )
                pools[gap_start] = _OccupantPool(moved_occupants, frame.occupants)
            if duplicate := pools[gap_start].find_nearest(occupant.position):
                frame.occupants.remove(duplicate)
                replaced_occupants.add(duplicate)
            frame.occupants.add(occupant)
    return replaced_occupants


class _OccupantPool:
    """Nearest-neighbor search among `occupants`, skipping those that have left `available`."""

    def __init__(self, occupants: list[Occupant], available: set[Occupant]) -> None:
        self._occupants, self._available = occupants, available
        self._rebuild_index()

    def find_nearest(self, position: NDArray[np.float64]) -> Occupant | None:
        neighbor_count = 4
        while self._occupants:
            ranks = list(range(1, min(neighbor_count, len(self._occupants)) + 1))
            for index in self._tree.query(position, ranks, p=1)[1].tolist():
                if self._occupants[index] in self._available:
                    return self._occupants[index]
            # Rebuild once `_skipped_count` reaches the index size, for amortized linear time.
            self._skipped_count += len(ranks)
            if self._skipped_count >= len(self._occupants):
                self._rebuild_index()
            neighbor_count *= 2
        return None

    def _rebuild_index(self) -> None:
        self._occupants = [occupant for occupant in self._occupants if occupant in self._available]
        self._skipped_count = 0
        if self._occupants:
            self._tree = KDTree([occupant.position for occupant in self._occupants])


def _sort_by_id(occupants: Iterable[Occupant]) -> list[Occupant]:
    return sorted(occupants, key=lambda occupant: occupant.occupant_id)
