"""`headcount.Watcher`: readings from frames that the caller supplies one at a time."""

import math
from numbers import Real
from time import monotonic

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS
from headcount.analytics.zones import ZonesSource, load_zones
from headcount.core.cpu import apply_thread_limit
from headcount.core.reading import Reading
from headcount.errors import UsageError
from headcount.inference.devices import Device
from headcount.inference.loading import ModelSource, load_predictor
from headcount.media.image.reader import ImageSource, read_image
from headcount.media.video.frames import MAX_FRAME_PIXELS, Frame
from headcount.pipeline.stream_processor import StreamProcessor

_MISSING_FRAME = "the caller had no frame"


class Watcher:
    """The state of one camera. The arguments are those of `headcount.watch`.

    Use one instance per camera, from one thread at a time. Instances share the loaded model.
    """

    def __init__(
        self,
        model: ModelSource = None,
        *,
        zones: ZonesSource = None,
        threshold: float | None = None,
        hold: float = DEFAULT_HOLD_SECONDS,
        dark_is_empty: bool = False,
        device: Device = "cpu",
        threads: int | None = None,
    ) -> None:
        predictor = load_predictor(model or "video", apply_thread_limit(threads), device)
        self._white_level = predictor.card.white_level
        self._processor = StreamProcessor(
            predictor.with_threshold(threshold), load_zones(zones), dark_is_empty, hold
        )
        self._start_time: float | None = None
        self._last_time, self._frame_count = -math.inf, 0

    def process_frame(self, image: ImageSource | None, time: float | None = None) -> Reading:
        """Return the reading of the next frame.

        Args:
            image: An RGB array, which the caller may reuse afterward; None if the camera failed.
            time: The frame's time in seconds, later than the previous frame's. The default is the
                time since the first call, which is correct only for a live camera.

        Raises:
            HeadcountError: For an invalid `image` or `time`. The state is then unchanged.
        """
        if time is None:
            self._start_time = self._start_time or monotonic()
            time = max(monotonic() - self._start_time, math.nextafter(self._last_time, math.inf))
        elif not (isinstance(time, Real) and self._last_time < float(time) < math.inf):
            bound = f" > {self._last_time:g}, the previous frame's" if self._frame_count else ""
            raise UsageError(f"time must be a finite number of seconds{bound}, got {time!r}")
        if image is None:
            frame = Frame(float(time), self._frame_count, None, _MISSING_FRAME)
        else:
            array = read_image(image, self._white_level, MAX_FRAME_PIXELS)
            frame = Frame(float(time), self._frame_count, array.copy())
        self._last_time, self._frame_count = frame.time, self._frame_count + 1
        return self._processor.process_frame(frame)

    def finish(self) -> Reading | None:
        """Return the last reading with complete totals, or None if there was no frame.

        It adds the heads that are just past a line, and the stays of heads that have just left.
        """
        return self._processor.finish()
