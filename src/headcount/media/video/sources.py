"""Selection of the frame reader for a source."""

import io
import math
import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from headcount.errors import UsageError, VideoError
from headcount.media.file_discovery import IMAGE_SUFFIXES
from headcount.media.image.reader import ImageSource, is_animation, read_pages
from headcount.media.video.camera_url import ConnectionOptions, parse_camera_url, redact_credentials
from headcount.media.video.decoders import receive_webcam_frames
from headcount.media.video.file_reader import read_file_frames
from headcount.media.video.frames import FrameIterator
from headcount.media.video.image_sequence import find_frame_paths, read_sequence_frames
from headcount.media.video.live_stream import read_camera_frames
from headcount.media.video.network_reader import read_network_frames

VideoSource = str | os.PathLike[str] | int | Iterable[ImageSource]

_DEFAULT_SEQUENCE_FPS = 1.0
_MIN_FPS = 1e-9


def read_frames(
    source: VideoSource,
    interval_seconds: float,
    fps: float | None = None,
    white_level: int | None = None,
    connection_options: ConnectionOptions | None = None,
) -> FrameIterator:
    """Sample a file, directory, webcam, URL or iterable of images every `interval_seconds`."""
    read_sequence = partial(
        read_sequence_frames,
        interval_seconds=interval_seconds,
        fps=fps or _DEFAULT_SEQUENCE_FPS,
        white_level=white_level,
    )
    if not isinstance(source, str | os.PathLike | int):
        _validate_iterable(source)
        return read_sequence(source)
    name = str(source) if isinstance(source, int) else os.fspath(source)
    camera_url = parse_camera_url(name)
    webcam_device = source if isinstance(source, int) else parse_webcam_device(name)
    if fps is not None and (camera_url or webcam_device is not None):
        raise UsageError(f"fps does not apply to a camera or URL, got {fps:g}")
    if camera_url:
        options = connection_options or ConnectionOptions()
        return read_network_frames(camera_url, interval_seconds, options)
    if webcam_device is not None:
        receive_frames = partial(receive_webcam_frames, webcam_device)
        return read_camera_frames(receive_frames, name, interval_seconds)
    if not os.path.exists(name):
        raise VideoError(f"{redact_credentials(name)}: no such file or directory")
    path = Path(name)
    if path.is_dir():
        return read_sequence(find_frame_paths(path))
    if path.suffix.lower() in IMAGE_SUFFIXES and not is_animation(path):
        return read_sequence(read_pages(path))
    return read_file_frames(path, interval_seconds, fps)


def validate_fps(fps: float | None) -> None:
    if fps is not None and not _MIN_FPS < fps < math.inf:
        raise UsageError(f"fps must be a finite number > 0, got {fps}")


def parse_webcam_device(source: str) -> int | str | None:
    """Return the webcam index or device path that `source` names, or None."""
    if re.fullmatch("[0-9]{1,3}", source) and not os.path.exists(source):
        return int(source)
    return source if source.startswith(("/dev/video", "/dev/v4l/")) else None


def _validate_iterable(source: object) -> None:
    if isinstance(source, np.ndarray):
        is_grayscale_stack = source.ndim == 3 and source.shape[2] not in (1, 3, 4)
        if source.ndim != 4 and not is_grayscale_stack:
            raise UsageError(
                f"source must be a sequence of frames, got one array of shape {source.shape}; "
                "pass [image], or use headcount.count"
            )
    elif isinstance(source, bytes | io.IOBase) or not isinstance(source, Iterable):
        raise UsageError(
            "source must be a path, a URL, a webcam index or an iterable of RGB arrays, "
            f"got {type(source).__name__}"
        )
