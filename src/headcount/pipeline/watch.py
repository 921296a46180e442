"""`headcount.watch`: occupancy, line totals and dwell times from a video source."""

import math
import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS
from headcount.analytics.zones import ZonesSource, load_zones
from headcount.core.cpu import apply_thread_limit
from headcount.core.filesystem import check_not_input
from headcount.core.reading import Reading
from headcount.errors import UsageError
from headcount.inference.devices import Device
from headcount.inference.loading import load_predictor
from headcount.inference.predictor import Predictor
from headcount.media.file_discovery import IMAGE_SUFFIXES
from headcount.media.video.camera_url import ConnectionOptions
from headcount.media.video.frames import FrameIterator
from headcount.media.video.sources import VideoSource, read_frames, validate_fps
from headcount.pipeline.frame_outputs import FrameOutputs
from headcount.pipeline.prefetch import plan_stream_workers
from headcount.pipeline.reading_sampler import finish_readings, sample_readings
from headcount.pipeline.stream_processor import StreamProcessor, compute_tracking_interval


def watch(
    source: VideoSource,
    model: str | os.PathLike[str] | None = None,
    *,
    every: float = 0.5,
    fps: float | None = None,
    zones: ZonesSource = None,
    threshold: float | None = None,
    hold: float = DEFAULT_HOLD_SECONDS,
    tracks: str | os.PathLike[str] | None = None,
    heatmap: str | os.PathLike[str] | None = None,
    overlay: str | os.PathLike[str] | None = None,
    blur: bool = False,
    dark_is_empty: bool = False,
    device: Device = "cpu",
    threads: int | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    verify_tls: bool = True,
    use_proxy: bool = False,
) -> Generator[Reading]:
    """Yield readings until a recording ends, or until the generator is closed.

    Args:
        source: A video file, a directory of frames, a webcam index, an RTSP or HTTP URL, or an
            iterable of RGB arrays.
        model: A model file or the name of a bundled model; the default is `video`.
        every: Seconds between readings; 0 reads every frame. With lines or `tracks`, at least
            10 frames per second are processed.
        fps: The frame rate of a directory or iterable, 1 by default. For a file, it replaces the
            timestamps.
        zones: A TOML file of zones, lines and ignore masks.
        threshold: The minimum score of a head; the default is the model's own.
        hold: Seconds for which someone who is no longer detected stays in `occupancy`.
        tracks: The path of a text file to write, of the tracks in MOTChallenge format.
        heatmap: The path of an image to write, of where heads were detected and for how long.
        overlay: The path of a video to write, of the processed frames with their detections.
        blur: Blur each whole frame of `overlay` before drawing on it.
        dark_is_empty: Report a room that is too dark to see as empty, not unknown.
        device: The device that runs the model.
        threads: The number of CPU threads; the default is all usable cores.
        ca_file: A PEM file of certificates to trust for an https or rtsps camera.
        verify_tls: Verify the camera's certificate.
        use_proxy: Connect through the proxy in the `http_proxy` environment variable.

    Raises:
        HeadcountError: For invalid input. A damaged recording raises after its last reading.
            A failing camera does not raise: its readings are unknown until it recovers.
    """
    validate_interval(every)
    validate_fps(fps)
    if blur and overlay is None:
        raise UsageError("blur applies to the overlay video, but overlay is not set")
    connection_options = ConnectionOptions(
        Path(ca_file) if ca_file else None, verify_tls, use_proxy
    )
    thread_count = apply_thread_limit(threads)

    def create_predictor(session_threads: int) -> Predictor:
        return load_predictor(model or "video", session_threads, device).with_threshold(threshold)

    source_path = Path(source) if isinstance(source, str | os.PathLike) else None
    is_recording = bool(source_path and (os.path.isfile(source_path) or os.path.isdir(source_path)))
    if is_recording:
        worker_count, predictor = plan_stream_workers(create_predictor, thread_count)
    else:  # prefetching would delay the readings of a live source
        worker_count, predictor = 1, create_predictor(thread_count)
    zone_config = load_zones(zones)
    needs_tracks = bool(zone_config.lines or tracks)
    frame_interval = compute_tracking_interval(every) if needs_tracks else every
    white_level = predictor.card.white_level
    frames = read_frames(source, frame_interval, fps, white_level, connection_options)
    overlay_path, tracks_path, heatmap_path = paths = [
        None if path is None else Path(path) for path in (overlay, tracks, heatmap)
    ]
    outputs = FrameOutputs(zone_config, overlay_path, tracks_path, heatmap_path, blur)
    for path in filter(None, paths):
        check_output_path(path, source_path)
        check_not_input(path, [Path(zones) if isinstance(zones, str | os.PathLike) else None])
    processor = StreamProcessor(predictor, zone_config, dark_is_empty, hold)
    readings = _generate_readings(frames, processor, worker_count, outputs)
    return _report_readings(readings, processor, every if needs_tracks else 0, is_recording)


def validate_interval(every: float) -> None:
    if not 0 <= every < math.inf:
        raise UsageError(f"every must be a finite number >= 0, got {every}")


def check_output_path(output_path: Path, source_path: Path | None) -> None:
    """Raise `UsageError` if `output_path` is the source, or would become one of its frames."""
    check_not_input(output_path, [source_path])
    if (
        source_path
        and os.path.isdir(source_path)
        and output_path.suffix.lower() in IMAGE_SUFFIXES
        and output_path.resolve().is_relative_to(source_path.resolve())
    ):
        raise UsageError(f"output {output_path} must be outside the frame directory {source_path}")


def _generate_readings(
    frames: FrameIterator,
    processor: StreamProcessor,
    worker_count: int,
    outputs: FrameOutputs,
) -> Generator[Reading]:
    """Yield the reading of every processed frame."""
    with (
        closing(frames),
        outputs.open_writer() as write_frame,
        closing(processor.process_frames(frames, worker_count)) as results,
    ):
        for frame, reading in results:
            write_frame(frame, reading)
            yield reading


def _report_readings(
    readings: Generator[Reading],
    processor: StreamProcessor,
    interval_seconds: float,
    is_recording: bool,
) -> Generator[Reading]:
    with closing(readings):
        finished_readings = finish_readings(readings, processor.finish, is_recording)
        yield from sample_readings(finished_readings, interval_seconds)
