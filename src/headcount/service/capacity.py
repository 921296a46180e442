"""Whether a room or zone is full, with hysteresis."""

import math
import time

# Without a timeout, a room that stays just below its capacity would be full indefinitely.
RELEASE_SECONDS = 60.0


class CapacityLatch:
    """Set at the capacity. Cleared below the margin, or after `RELEASE_SECONDS` within it."""

    def __init__(self) -> None:
        self._release_time = -math.inf  # monotonic

    def is_full(self, occupancy: int | None, capacity: int | None, margin: float) -> bool | None:
        """Return None without a capacity or an occupancy. `margin` is a fraction of `capacity`."""
        if occupancy is None or capacity is None:
            return None
        margin_count = math.ceil(round(margin * capacity, 6))  # 0.1 * 30 is above 3 in binary
        is_within_margin = occupancy >= max(1, capacity - margin_count)
        return occupancy >= capacity or (is_within_margin and time.monotonic() < self._release_time)

    def update_state(self, occupancy: int | None, capacity: int | None, margin: float) -> None:
        if occupancy is None or capacity is None:
            return
        if occupancy >= capacity:
            self._release_time = time.monotonic() + RELEASE_SECONDS
        elif not self.is_full(occupancy, capacity, margin):
            self._release_time = -math.inf
