"""The frame type that every video source yields, and sampling at a fixed interval."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from datetime import datetime

from headcount.core.array_types import ImageArray

MAX_FRAME_PIXELS = 64_000_000
DAMAGED_FRAME = "the frame is damaged"

_TIME_EPSILON = 1e-6  # absorbs rounding errors such as 0.3 < 3 * 0.1


@dataclass(frozen=True)
class Frame:
    """One sampled frame of a video source.

    Attributes:
        time: Seconds since the start of the source. It never decreases.
        index: The zero-based frame index, or None if a camera sent no frame.
        image: Upright RGB with square pixels, or None if `error_message` is set.
        error_message: Why there is no image.
        wall_clock_time: When a live camera was sampled; None for a recording.
        age_seconds: The time between the frame's arrival from a live camera and `time`.
        is_decoder_overloaded: Whether frames were recently dropped because decoding was too slow.
    """

    time: float
    index: int | None
    image: ImageArray | None
    error_message: str | None = None
    wall_clock_time: datetime | None = None
    age_seconds: float = 0
    is_decoder_overloaded: bool = False


FrameIterator = Generator[Frame]


class FrameSampler:
    """Selects the first frame of each interval, or every frame if `interval_seconds` is 0."""

    def __init__(self, interval_seconds: float) -> None:
        self._interval_seconds = interval_seconds
        self.next_sample_time = 0.0

    def should_sample(self, time: float) -> bool:
        """Return whether a sample is due at `time`, and if so advance to the next interval."""
        time += _TIME_EPSILON
        if time < self.next_sample_time:
            return False
        if self._interval_seconds > _TIME_EPSILON:
            interval_index = math.floor(time / self._interval_seconds)
            self.next_sample_time = (interval_index + 1) * self._interval_seconds
        return True
