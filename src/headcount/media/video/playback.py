"""Playback of any source as a live camera: endless, in real time, and tolerant of errors."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from headcount.errors import HeadcountError
from headcount.media.video.frames import Frame, FrameIterator

_MAX_LAG_SECONDS = 3.0  # beyond this, playback slows down instead of dropping more frames


def replay_in_real_time(
    open_frames: Callable[[], FrameIterator], interval_seconds: float
) -> FrameIterator:
    """Yield frames timed by `time.monotonic`. A recording loops; late frames are dropped."""
    while True:
        start_time, stream_time, has_yielded = time.monotonic(), 0.0, False
        try:
            with closing(open_frames()) as frames:
                for frame in frames:
                    if frame.wall_clock_time is None:
                        stream_time = frame.time
                        lag_seconds = time.monotonic() - start_time - stream_time
                        if lag_seconds > _MAX_LAG_SECONDS:
                            start_time += lag_seconds
                        elif has_yielded and lag_seconds > interval_seconds:
                            continue
                        time.sleep(max(0, -lag_seconds))
                    has_yielded = True
                    yield replace(frame, time=time.monotonic())
        except HeadcountError as error:
            if not has_yielded:
                yield Frame(time.monotonic(), None, None, str(error))
        time.sleep(max(0, start_time + stream_time + interval_seconds - time.monotonic()))
