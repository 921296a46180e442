"""The one conversion from a stream's timestamps to a monotonic clock."""

import math

import av
from av.container import InputContainer

_DEFAULT_FPS = 25
_MAX_GAP_SECONDS = 10.0  # the default of FFmpeg's dts_delta_threshold


class StreamClock:
    """Seconds since the first frame, continuous across timestamp resets and wraparounds."""

    def __init__(
        self, container: InputContainer, stream: av.VideoStream, fps: float | None = None
    ) -> None:
        """If given, `fps` replaces the stream's timestamps."""
        self.time = 0.0
        self.frame_seconds = 1 / float(fps or stream.guessed_rate or _DEFAULT_FPS)
        self._previous_timestamp: float | None = None
        self._has_started = False
        self._max_step_seconds = math.inf
        if fps:
            self._max_step_seconds = 0
        elif container.format.flags & av.format.Flags.ts_discont.value:
            # In MPEG-TS and similar formats, a reset can also appear as a forward jump.
            self._max_step_seconds = _MAX_GAP_SECONDS + self.frame_seconds

    def advance(self, timestamp: float | None) -> float:
        """Return the next frame's time. A missing or discontinuous `timestamp` adds one frame."""
        step_seconds = 0.0
        if timestamp is not None and self._previous_timestamp is not None:
            step_seconds = timestamp - self._previous_timestamp
        if self._has_started:
            is_continuous = 0 < step_seconds <= self._max_step_seconds
            self.time += step_seconds if is_continuous else self.frame_seconds
        self._previous_timestamp, self._has_started = timestamp, True
        return self.time


def convert_to_seconds(ticks: int | None, time_base: av.AVRational | None) -> float | None:
    return None if ticks is None else float(ticks * (time_base or 0))
