"""The thread that reads one camera and keeps its latest reading."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from headcount.analytics.line_counter import MAX_FRAME_GAP_SECONDS
from headcount.core.array_types import ImageArray
from headcount.core.events import Crossing, Stay
from headcount.core.reading import Reading
from headcount.inference.predictor import Predictor
from headcount.media.video.frames import Frame
from headcount.media.video.playback import replay_in_real_time
from headcount.media.video.sources import read_frames
from headcount.pipeline.stream_processor import StreamProcessor, compute_frame_interval
from headcount.service.config.rooms import RoomConfig
from headcount.service.door_count import Coverage
from headcount.service.storage.zone_store import CameraZones
from headcount.visualization.primitives import downscale_for_privacy

logger = logging.getLogger(__name__)

STARTING = "starting"
UNCONFIRMED_ZONES = (
    "the room's cameras changed, and its drawn zones may belong to this one; open this camera's "
    "zones, then save or reset them"
)
STALE_AFTER_SECONDS = 10.0  # measured from when the next reading was due
_RETRY_SECONDS = 5.0
_INTERVAL_SMOOTHING = 0.2  # weight of the newest interval in the moving average


def create_unknown_reading(error_message: str) -> Reading:
    return Reading(time=0, frame=None, problem=error_message)


@dataclass(frozen=True)
class CameraSnapshot:
    """A camera's latest reading."""

    reading: Reading
    arrival_time: float = field(default_factory=time.monotonic)  # of the reading's frame
    interval_seconds: float = 0  # moving average of the time between readings
    is_decoder_overloaded: bool = False
    view_image: ImageArray | None = None  # downscaled for privacy; only with `camera_views`


@dataclass
class InferenceContext:
    """What all cameras share. They queue on `executor`, so overload slows them equally."""

    predictor: Predictor
    executor: Executor
    interval_seconds: float
    keep_view_images: bool
    observe_reading_age: Callable[[float], None]


class CameraWorker:
    """Reads one camera.

    Attributes:
        events: The crossings and finished stays that the totals have yet to take.
        coverage: The latest uninterrupted period of usable frames, in monotonic seconds.
    """

    def __init__(
        self, room: RoomConfig, index: int, camera_zones: CameraZones, context: InferenceContext
    ) -> None:
        self.config, self.camera_zones, self.reading_count = room.cameras[index], camera_zones, 0
        self.events = deque[Crossing | Stay]()
        self.coverage: Coverage | None = None
        self._context, self._room_settings = context, (room.dark_is_empty, room.hold_seconds)
        self._stop_event = threading.Event()
        self._snapshot = CameraSnapshot(create_unknown_reading(STARTING))
        self.set_position(room, index)
        self._create_processor()

    def is_reusable_for(self, room: RoomConfig, index: int) -> bool:
        room_settings = room.dark_is_empty, room.hold_seconds
        return (self.config, self._room_settings) == (room.cameras[index], room_settings)

    def set_position(self, room: RoomConfig, index: int) -> None:
        self._room_name, self.name = room.name, self.config.name or str(index + 1)

    def set_zones(self, camera_zones: CameraZones) -> None:
        """The camera's thread applies them before its next frame."""
        self.camera_zones = camera_zones

    @property
    def frame_interval(self) -> float:
        """The intended seconds between frames. Lines need more frames than `every` gives."""
        return compute_frame_interval(self.camera_zones.zones, self._context.interval_seconds)

    @property
    def is_counting_crossings(self) -> bool:
        coverage = self.coverage
        return bool(coverage and time.monotonic() - coverage.end_time <= MAX_FRAME_GAP_SECONDS)

    def get_snapshot(self) -> CameraSnapshot:
        """Return the latest snapshot, with an unknown reading if its count cannot be trusted."""
        snapshot, max_age = self._snapshot, STALE_AFTER_SECONDS + self._context.interval_seconds
        is_stale = time.monotonic() - snapshot.arrival_time > max_age
        if is_stale and snapshot.reading.problem in (None, STARTING):
            reading = create_unknown_reading(f"no reading for {max_age:g} s")
            return replace(snapshot, reading=reading, view_image=None)
        if not self.camera_zones.is_confirmed and snapshot.reading.problem is None:
            return replace(snapshot, reading=create_unknown_reading(UNCONFIRMED_ZONES))
        return snapshot

    def run(self, delay_seconds: float) -> None:
        """Process frames until `request_stop`, starting after `delay_seconds`."""
        while not self._stop_event.wait(delay_seconds):
            try:
                self._process_stream(self.frame_interval)
                delay_seconds = 0
            except Exception as error:  # its message is omitted: it may contain the camera's URL
                reading = create_unknown_reading(f"internal {type(error).__name__}")
                self._set_snapshot(CameraSnapshot(reading))
                delay_seconds = _RETRY_SECONDS
        self._queue_events(self._processor.finish())

    def request_stop(self) -> None:
        self._stop_event.set()

    def process_frame(self, frame: Frame) -> None:
        """Update the snapshot and the events. `frame.time` is monotonic."""
        if self._processor_zones is not self.camera_zones:
            self._queue_events(self._processor.finish())
            self._create_processor()
        context, previous_snapshot = self._context, self._snapshot
        reading = context.executor.submit(self._processor.process_frame, frame).result()
        self._queue_events(reading)
        arrival_time, view_image, interval_seconds = frame.time - frame.age_seconds, None, 0.0
        if frame.image is not None and context.keep_view_images:
            view_image = downscale_for_privacy(frame.image)
        if reading.problem is None:
            self.reading_count += 1
            self._extend_coverage(frame.time)
            context.observe_reading_age(time.monotonic() - arrival_time)
            if previous_snapshot.reading.problem is None:
                interval_seconds = previous_snapshot.interval_seconds or self.frame_interval
                latest_interval = arrival_time - previous_snapshot.arrival_time
                interval_seconds += _INTERVAL_SMOOTHING * (latest_interval - interval_seconds)
        self._set_snapshot(
            CameraSnapshot(
                reading, arrival_time, interval_seconds, frame.is_decoder_overloaded, view_image
            )
        )

    def _process_stream(self, frame_interval: float) -> None:
        """Return at a stop, or when new zones need the source at another frame interval."""
        open_frames = partial(
            read_frames,
            self.config.resolved_source,
            frame_interval,
            fps=self.config.fps,
            white_level=self._context.predictor.card.white_level,
            connection_options=self.config.connection_options,
        )
        with closing(replay_in_real_time(open_frames, frame_interval)) as frames:
            for frame in frames:
                if self._stop_event.is_set() or self.frame_interval != frame_interval:
                    return
                self.process_frame(frame)

    def _create_processor(self) -> None:
        self._processor_zones = camera_zones = self.camera_zones
        predictor = self._context.predictor
        self._processor = StreamProcessor(predictor, camera_zones.zones, *self._room_settings)

    def _queue_events(self, reading: Reading | None) -> None:
        if reading and self._processor_zones.is_confirmed:
            self.events.extend((*reading.crossings, *reading.finished_stays))

    def _extend_coverage(self, frame_time: float) -> None:
        if not (self._processor_zones.zones.lines and self._processor_zones.is_confirmed):
            return
        if self.coverage and frame_time - self.coverage.end_time <= MAX_FRAME_GAP_SECONDS:
            self.coverage = Coverage(self.coverage.start_time, frame_time)
        else:
            self.coverage = Coverage(frame_time, frame_time)

    def _set_snapshot(self, snapshot: CameraSnapshot) -> None:
        was_failing = self._snapshot.reading.problem not in (None, STARTING)
        self._snapshot, error_message = snapshot, snapshot.reading.problem
        if error_message and not was_failing:
            logger.warning("%s, camera %s: unknown: %s", self._room_name, self.name, error_message)
        elif was_failing and not error_message:
            logger.info("%s, camera %s: counting again", self._room_name, self.name)
