"""Live cameras: the latest frame, a timeout, and reconnection with exponential backoff.

A receiver thread only buffers packets, which is cheap enough never to fall behind. They are
decoded when a frame is requested; packets before the latest keyframe are dropped undecoded.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from headcount.core.array_types import ImageArray
from headcount.errors import VideoError
from headcount.media.video.frames import Frame, FrameIterator, FrameSampler

logger = logging.getLogger(__name__)

FRAME_TIMEOUT_SECONDS = 5.0
MAX_BUFFER_BYTES = 64 << 20
_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 0.25, 5.0
_MIN_ERROR_INTERVAL_SECONDS = 1.0  # between frames that report a disconnected camera
_DECODE_BUDGET_SECONDS = 1.0  # per frame; the backlog is then dropped up to the next keyframe
_OVERLOAD_HOLD_SECONDS = 60.0  # how long `is_decoder_overloaded` stays set after that


class Decoder(Protocol):
    """Decodes the packets of one connection, and retains the latest frame."""

    def reset(self) -> None:
        """Prepare for a keyframe that does not follow the previous packet."""

    def decode(self, data: Any) -> bool:
        """Return whether a new frame is available. `None` flushes delayed frames."""

    def get_image(self) -> ImageArray:
        """Return the latest frame, or raise `VideoError` if it is unusable."""


class EncodedFrame(NamedTuple):
    decoder: Decoder
    data: object
    size_bytes: int
    is_keyframe: bool


FrameReceiver = Callable[[], Iterator[EncodedFrame]]


class _BufferedPacket(NamedTuple):
    frame: EncodedFrame
    arrival_time: float
    frame_index: int


def read_camera_frames(
    receive_frames: FrameReceiver, name: str, interval_seconds: float
) -> FrameIterator:
    """Yield frames indefinitely; while the camera is unavailable, they have an `error_message`.

    `receive_frames` opens one connection. It is called again when it ends or raises `VideoError`.
    """
    stream = _LiveStream(receive_frames, name, interval_seconds)
    sampler = FrameSampler(interval_seconds)
    error_sampler = FrameSampler(max(interval_seconds, _MIN_ERROR_INTERVAL_SECONDS))
    try:
        while True:
            while (delay_seconds := sampler.next_sample_time - stream.get_time()) > 0:
                time.sleep(min(delay_seconds, 1))
            request_time, frame = stream.get_time(), None
            while frame is None or (
                frame.index is None and not error_sampler.should_sample(frame.time)
            ):
                frame = stream.poll_latest_frame(request_time)
            sampler.should_sample(stream.get_time())
            yield frame
    finally:
        stream.close()


class _LiveStream:
    def __init__(self, receive_frames: FrameReceiver, name: str, interval_seconds: float) -> None:
        self._receive_frames, self._name = receive_frames, name
        self._start_time = time.monotonic()
        self._snapshot_interval_seconds = min(
            max(interval_seconds, _MIN_RETRY_SECONDS), FRAME_TIMEOUT_SECONDS / 2
        )
        self._buffer_condition, self._close_event = threading.Condition(), threading.Event()
        self._buffer: deque[_BufferedPacket] = deque()
        self._buffer_bytes, self._needs_keyframe, self._last_packet_time = 0, True, 0.0
        self._error: Exception | None = None
        self._last_decoded_index, self._last_overload_time = -1, -math.inf
        self._thread = threading.Thread(target=self._run_receiver, name=name, daemon=True)
        self._thread.start()

    def get_time(self) -> float:
        return time.monotonic() - self._start_time

    def close(self) -> None:
        self._close_event.set()
        self._thread.join(0.5)  # a thread that is blocked in FFmpeg exits at its timeout

    def poll_latest_frame(self, request_time: float) -> Frame | None:
        """Return the latest frame or an error frame; None if the timeout has not yet expired."""
        with self._buffer_condition:
            self._buffer_condition.wait_for(lambda: self._buffer, timeout=0.1)
            packets, error = [*self._buffer], self._error
            self._buffer.clear()
            self._buffer_bytes = 0
        packet = self._decode_packets(packets)
        now, wall_clock_time = self.get_time(), datetime.now().astimezone()
        if packet is not None and now - packet.arrival_time < FRAME_TIMEOUT_SECONDS:
            try:
                image, error_message = packet.frame.decoder.get_image(), None
            except VideoError as frame_error:
                image, error_message = None, str(frame_error)
            return Frame(
                now,
                packet.frame_index,
                image,
                error_message,
                wall_clock_time,
                age_seconds=now - packet.arrival_time,
                is_decoder_overloaded=now < self._last_overload_time + _OVERLOAD_HOLD_SECONDS,
            )
        if error is not None and not isinstance(error, VideoError):
            raise error
        deadline = min(request_time, self._last_packet_time) + FRAME_TIMEOUT_SECONDS
        if error is None and now < deadline:
            return None
        error_message = str(error or f"no frame received for {FRAME_TIMEOUT_SECONDS:g} s")
        return Frame(now, None, None, error_message, wall_clock_time)

    def _decode_packets(self, packets: list[_BufferedPacket]) -> _BufferedPacket | None:
        """Return the last packet that produced a frame."""
        deadline, latest_packet = self.get_time() + _DECODE_BUDGET_SECONDS, None
        for packet in packets:
            decoder = packet.frame.decoder
            if packet.frame_index != self._last_decoded_index + 1:
                decoder.reset()
            self._last_decoded_index = packet.frame_index
            if decoder.decode(packet.frame.data):
                latest_packet = packet
            if self.get_time() > deadline and packet is not packets[-1]:
                self._skip_to_keyframe()
                return packet if decoder.decode(None) else latest_packet
        return latest_packet

    def _skip_to_keyframe(self) -> None:
        with self._buffer_condition:
            if not (self._buffer and self._buffer[0].frame.is_keyframe):
                self._buffer.clear()
                self._needs_keyframe = True
        if self._last_overload_time == -math.inf:
            logger.warning("%s cannot be decoded in real time; use its substream", self._name)
        self._last_overload_time = self.get_time()

    def _run_receiver(self) -> None:
        retry_seconds, frame_index = _MIN_RETRY_SECONDS, 0
        while not self._close_event.is_set():
            self._needs_keyframe = True
            try:
                for frame in self._receive_frames():
                    if self._close_event.is_set():
                        return
                    self._buffer_packet(_BufferedPacket(frame, self.get_time(), frame_index))
                    retry_seconds, frame_index = _MIN_RETRY_SECONDS, frame_index + 1
                retry_seconds = max(retry_seconds, self._snapshot_interval_seconds)
            except Exception as error:  # the consumer reports a VideoError and raises any other
                self._error = error
            self._close_event.wait(retry_seconds)
            retry_seconds = min(2 * retry_seconds, _MAX_RETRY_SECONDS)

    def _buffer_packet(self, packet: _BufferedPacket) -> None:
        with self._buffer_condition:
            self._last_packet_time = packet.arrival_time
            if packet.frame.is_keyframe or self._buffer_bytes > MAX_BUFFER_BYTES:
                self._buffer.clear()
                self._buffer_bytes, self._needs_keyframe = 0, not packet.frame.is_keyframe
            if not self._needs_keyframe:
                self._buffer.append(packet)
                self._buffer_bytes += packet.frame.size_bytes
                self._error = None
                self._buffer_condition.notify()
