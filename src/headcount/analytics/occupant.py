"""The occupancy filter's record of each track in the counted area."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(eq=False, slots=True)
class Occupant:
    """One track, for as long as it is detected in the counted area. Times are in seconds."""

    occupant_id: int  # increases with `start_time`
    position: NDArray[np.float64]  # the head's center, with hysteresis against jitter
    start_time: float
    last_seen_time: float  # low-confidence detections included
    last_confident_time: float
    last_move_time: float  # when `position` was last set
    hit_balance: int = 0  # frames with a detection minus frames without one


class OccupiedFrame(NamedTuple):
    """The occupants present at `time`. Gap filling edits `occupants` during later updates."""

    time: float
    occupants: set[Occupant]
