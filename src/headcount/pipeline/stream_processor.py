"""From one camera's frames to readings: frame checks, prediction, and the stream's analyzer."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil, prod

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS
from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageSize, get_image_size
from headcount.core.detections import Detections
from headcount.core.reading import Reading
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.predictor import Predictor
from headcount.inference.preprocessing import ModelInput, StreamState
from headcount.media.video.frame_faults import DARK_FRAME, detect_frame_fault
from headcount.media.video.frames import Frame
from headcount.model_card import CountIntervalConfig
from headcount.pipeline.prefetch import MAX_CONCURRENT_PIXELS, map_with_prefetch
from headcount.pipeline.stream_analyzer import StreamAnalyzer

TRACKING_INTERVAL_SECONDS = 0.1


def compute_frame_interval(zones: Zones, interval_seconds: float) -> float:
    """Return the interval at which to process frames, for a reading every `interval_seconds`."""
    return compute_tracking_interval(interval_seconds) if zones.lines else interval_seconds


def compute_tracking_interval(interval_seconds: float) -> float:
    """Return the largest divisor of `interval_seconds` at which walkers can be followed."""
    return interval_seconds / max(1, ceil(round(interval_seconds / TRACKING_INTERVAL_SECONDS, 6)))


@dataclass(frozen=True)
class _FrameJob:
    """A frame between stages. With an `error_message`, it has no input and gets no output."""

    frame: Frame
    error_message: str | None = None
    model_input: ModelInput | None = None
    output: Candidates | None = None


class StreamProcessor:
    """All the state of one camera. The predictor may be shared with other processors."""

    def __init__(
        self,
        predictor: Predictor,
        zones: Zones,
        dark_is_empty: bool = False,
        hold_seconds: float = DEFAULT_HOLD_SECONDS,
    ) -> None:
        predictor.require_points()
        self._predictor, self._dark_is_empty = predictor, dark_is_empty
        self._state, self._analyzer = StreamState(), StreamAnalyzer(zones, hold_seconds)

    def process_frame(self, frame: Frame) -> Reading:
        return self._postprocess(self._run_network(self._preprocess(frame)))

    def process_frames(
        self, frames: Iterable[Frame], worker_count: int
    ) -> Generator[tuple[Frame, Reading]]:
        """Yield what `process_frame` would, while `worker_count` threads infer later frames."""
        for is_large, group in groupby(frames, _is_large_frame):
            tasks = (partial(self._run_network, self._preprocess(frame)) for frame in group)
            with closing(map_with_prefetch(tasks, 1 if is_large else worker_count)) as jobs:
                yield from ((job.frame, self._postprocess(job)) for job in jobs)

    def finish(self) -> Reading | None:
        """Return the last reading again, with the events that were pending; None without one."""
        return self._analyzer.finish()

    def _preprocess(self, frame: Frame) -> _FrameJob:
        if frame.image is None:
            return _FrameJob(frame, frame.error_message)
        if fault := detect_frame_fault(frame.image):
            return _FrameJob(frame, fault)
        model_input = self._predictor.preprocess(frame.image, self._state, frame.time)
        return _FrameJob(frame, model_input=model_input)

    def _run_network(self, job: _FrameJob) -> _FrameJob:
        if job.model_input is None:
            return job
        return replace(job, output=self._predictor.run_batch([job.model_input])[0])

    def _postprocess(self, job: _FrameJob) -> Reading:
        frame = job.frame
        reading = Reading(frame.time, frame.index, clock=frame.wall_clock_time)
        if job.output is not None:
            prediction = self._predictor.postprocess(job.output, self._state)
        elif frame.image is not None and job.error_message == DARK_FRAME and self._dark_is_empty:
            prediction = _create_empty_prediction(get_image_size(frame.image))
        else:
            return self._analyzer.add_unknown_frame(replace(reading, problem=job.error_message))
        return self._analyzer.add_prediction(reading, prediction)


def _is_large_frame(frame: Frame) -> bool:
    return frame.image is not None and prod(get_image_size(frame.image)) > MAX_CONCURRENT_PIXELS


def _create_empty_prediction(image_size: ImageSize) -> ImagePrediction:
    candidates = Candidates(Detections.empty(), image_size)
    return ImagePrediction(candidates.detections, candidates, CountIntervalConfig())
