"""Frames from a URL, which may serve a live stream, a snapshot or a finite recording."""

import re
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import av
from av.container import InputContainer

from headcount.errors import UsageError, VideoError
from headcount.media.video.camera_url import CameraURL, ConnectionOptions
from headcount.media.video.connection import describe_connection_error, open_camera_url
from headcount.media.video.conversion import select_video_stream
from headcount.media.video.decoders import PacketDecoder
from headcount.media.video.file_reader import demux_packets, read_container_frames
from headcount.media.video.frames import FrameIterator
from headcount.media.video.live_stream import MAX_BUFFER_BYTES, EncodedFrame, read_camera_frames
from headcount.media.video.timestamps import StreamClock, convert_to_seconds

_Packet: TypeAlias = "av.Packet[Any]"

_PLAYLIST_FORMATS = ("hls", "dash")
_IMAGE_FORMAT_PATTERN = re.compile("^image2|_pipe$|jpeg")
_PROBE_SECONDS = 1.0
_MAX_LIVE_BURST_SECONDS = 30.0  # a live server may send its buffered video on connection


class _RecordingDetected(Exception):
    """The URL serves a finite recording, which must be read without dropping frames."""

    def __init__(self, needs_cache: bool = False) -> None:
        self.needs_cache = needs_cache


def read_network_frames(
    camera_url: CameraURL, interval_seconds: float, options: ConnectionOptions
) -> FrameIterator:
    receive_frames = partial(_receive_frames, camera_url, options)
    try:
        yield from read_camera_frames(receive_frames, camera_url.name, interval_seconds)
    except _RecordingDetected as recording:
        try:
            container = open_camera_url(camera_url, options, recording.needs_cache)
            yield from read_container_frames(container, interval_seconds, None)
        except VideoError as error:
            raise VideoError(f"{camera_url.name}: {error}") from None
        except UsageError as error:  # a raw stream; fps does not apply to a URL
            raise UsageError(f"{camera_url.name}: download the file first; {error}") from None


def _receive_frames(camera_url: CameraURL, options: ConnectionOptions) -> Iterator[EncodedFrame]:
    try:
        with open_camera_url(camera_url, options) as container:
            stream = select_video_stream(container)
            decoder = PacketDecoder(stream)
            packets: Iterator[_Packet] = (
                packet for packet in demux_packets(container) if packet.stream_index == stream.index
            )
            # MJPEG servers may send a fictitious Content-Length, so images are always live.
            if not camera_url.is_rtsp and not _IMAGE_FORMAT_PATTERN.search(container.format.name):
                packets = _require_live_stream(container, stream, packets)
            for packet in packets:
                yield EncodedFrame(decoder, packet, packet.size, packet.is_keyframe)
    except av.FFmpegError as error:
        raise VideoError(describe_connection_error(error)) from None


def _require_live_stream(
    container: InputContainer, stream: av.VideoStream, packets: Iterator[_Packet]
) -> Iterator[_Packet]:
    """Return the packets of a live HTTP stream in real time, or raise `_RecordingDetected`."""
    clock = StreamClock(container, stream)
    if container.format.name in _PLAYLIST_FORMATS:
        if container.duration:
            raise _RecordingDetected
        return _pace_packets(packets, clock)
    # A live fragmented MP4 reports its first fragment's duration, but no frame count.
    has_declared_length = stream.frames if "mp4" in container.format.name else container.duration
    if has_declared_length or (container.size or 0) > 0:
        raise _RecordingDetected(needs_cache=not _can_read_packet(packets))
    return chain(_probe_arrival_rate(packets, clock), packets)


def _can_read_packet(packets: Iterator[_Packet]) -> bool:
    """Return False for an MP4 with a trailing index if the server has no range requests."""
    try:
        return next(packets, None) is not None
    except av.FFmpegError:
        return False


def _probe_arrival_rate(packets: Iterator[_Packet], clock: StreamClock) -> list[_Packet]:
    """Return the first packets, or raise `_RecordingDetected` if they outpace a live stream."""
    start_time, buffered_packets, buffered_bytes, lead_seconds = time.monotonic(), [], 0, 0.0
    for packet in packets:
        buffered_packets.append(packet)
        buffered_bytes += packet.size
        elapsed_seconds = time.monotonic() - start_time
        stream_time = clock.advance(convert_to_seconds(packet.dts, packet.time_base))
        lead_seconds = stream_time - elapsed_seconds
        if lead_seconds > _MAX_LIVE_BURST_SECONDS or buffered_bytes > MAX_BUFFER_BYTES:
            raise _RecordingDetected
        # Probing continues for as long as the stream arrives at over twice real time.
        if elapsed_seconds > max(_PROBE_SECONDS, lead_seconds):
            return buffered_packets
    if lead_seconds > 0:  # the response ended sooner than its video would play
        raise _RecordingDetected
    return buffered_packets


def _pace_packets(packets: Iterable[_Packet], clock: StreamClock) -> Iterator[_Packet]:
    """Release packets at their timestamps, because a playlist delivers a segment at a time."""
    start_time = time.monotonic()
    for packet in packets:
        stream_time = clock.advance(convert_to_seconds(packet.dts, packet.time_base))
        time.sleep(max(0, start_time + stream_time - time.monotonic()))
        yield packet
