"""Frames from a finite recording, local or over HTTP."""

import errno
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from headcount.errors import UsageError, VideoError
from headcount.media.video.conversion import FrameConverter, configure_decoder, select_video_stream
from headcount.media.video.frames import DAMAGED_FRAME, Frame, FrameIterator, FrameSampler
from headcount.media.video.timestamps import StreamClock, convert_to_seconds

_TRUNCATION_TOLERANCE_SECONDS = 1.0


def read_file_frames(path: Path, interval_seconds: float, fps: float | None) -> FrameIterator:
    try:
        yield from read_container_frames(_open_file(path), interval_seconds, fps)
    except (UsageError, VideoError) as error:
        raise type(error)(f"{path}: {error}") from None


def _open_file(path: Path) -> InputContainer:
    try:
        # With `file:`, FFmpeg reads no protocol in `a:b.mp4`, and blocks URLs in playlists.
        return av.open(f"file:{path.absolute()}")
    except (FileNotFoundError, PermissionError) as error:
        raise VideoError(str(error.strerror)) from None
    except av.FFmpegError:
        raise VideoError("not a video, or damaged or truncated before its index") from None


def read_container_frames(
    container: InputContainer, interval_seconds: float, fps: float | None
) -> FrameIterator:
    """Yield the sampled frames, then raise `VideoError` if the file was damaged or truncated.

    If given, `fps` replaces the stream's timestamps.
    """
    with container:
        stream = select_video_stream(container)
        if not fps and not _has_timing(container, stream):
            raise UsageError(
                f"this raw {stream.cctx.name} stream stores no frame rate; "
                "pass it with --fps, or as fps in Python and site files"
            )
        sampler, clock = FrameSampler(interval_seconds), StreamClock(container, stream, fps)
        decoder, converter = _ErrorTolerantDecoder(stream), FrameConverter(stream)
        index = -1
        for index, frame in enumerate(decoder.decode_frames(container)):
            time = clock.advance(_get_timestamp(frame, container))
            if not sampler.should_sample(time):
                continue
            if frame.is_corrupt:
                yield Frame(round(time, 6), index, None, DAMAGED_FRAME)
            else:
                yield Frame(round(time, 6), index, converter.convert_to_rgb(frame, stream.cctx))
        declared_seconds = _get_declared_duration(container)
    if index < 0:
        raise VideoError("none of its frames can be decoded")
    # A playlist's timestamps may wrap or reset, so that only the clock reaches its duration.
    end_time = max(decoder.end_time, 0 if fps else clock.time + clock.frame_seconds)
    if end_time < declared_seconds - _TRUNCATION_TOLERANCE_SECONDS:
        raise VideoError(f"truncated: read {clock.time:.1f} s, expected {declared_seconds:.1f} s")
    if decoder.has_errors:
        raise VideoError("partly damaged or truncated; the intact frames were read")


def demux_packets(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """Yield the nonempty packets of all streams."""
    try:
        yield from (packet for packet in container.demux() if packet.size)
    except av.FFmpegError as error:
        # FFmpeg reports the end of an HTTP response without Content-Length as an I/O error.
        if error.errno != errno.EIO or (container.size or 0) > 0:
            raise


def _has_timing(container: InputContainer, stream: av.VideoStream) -> bool:
    """Return False for a raw stream without a frame rate, for which FFmpeg assumes 25 fps."""
    is_raw = container.format.flags & av.format.Flags.no_timestamps.value
    is_jpeg_stream = container.format.name in ("jpeg_pipe", "mpjpeg")
    return bool(stream.codec_rate) or not (is_raw or is_jpeg_stream)


def _get_declared_duration(container: InputContainer) -> float:
    """Return 0 if the duration is only FFmpeg's estimate, which a timestamp reset invalidates."""
    is_declared = container.duration_estimation_method == "stream"
    return (container.duration or 0) / av.time_base if is_declared else 0


def _get_timestamp(frame: av.VideoFrame, container: InputContainer) -> float | None:
    # AVI stores only the decoding order, and the presentation times derived from it are erratic.
    if container.format.name == "avi":
        return convert_to_seconds(frame.dts, frame.time_base)
    return frame.time


class _ErrorTolerantDecoder:
    """Continues after corrupt data, and records it in `has_errors`."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self.has_errors = False
        self.end_time = 0.0  # over all streams, because audio may be longer than video
        stream.cctx.thread_type = "AUTO"
        configure_decoder(stream.cctx)

    def decode_frames(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        # Only the last packet's flag indicates truncation; concatenation also sets it.
        is_last_packet_corrupt = False
        try:
            for packet in demux_packets(container):
                is_last_packet_corrupt = packet.is_corrupt
                ticks = packet.dts if packet.pts is None else packet.pts
                if ticks is not None:
                    end_time = convert_to_seconds(ticks + (packet.duration or 0), packet.time_base)
                    self.end_time = max(self.end_time, end_time or 0)
                if packet.stream_index == self._stream.index:
                    yield from self._decode_packet(packet)
        except av.FFmpegError:
            self.has_errors = True
        yield from self._decode_packet(None)
        self.has_errors |= is_last_packet_corrupt

    def _decode_packet(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self.has_errors = True
            return []
        self.has_errors |= any(frame.is_corrupt for frame in frames)
        return frames
