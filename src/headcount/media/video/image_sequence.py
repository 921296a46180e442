"""Frames from a directory of images, or from an iterable of arrays."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from headcount.errors import PhotoError, VideoError
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import ImageSource, read_image
from headcount.media.video.frames import MAX_FRAME_PIXELS, Frame, FrameIterator, FrameSampler


def find_frame_paths(directory: Path) -> list[Path]:
    try:
        paths = find_images(directory)
    except OSError as error:
        raise VideoError(f"{error.filename}: {error.strerror}") from None
    if not paths:
        raise VideoError(f"{directory}: no images found in this directory")
    # A subdirectory next to the frames holds other data, such as thumbnails or masks.
    return [path for path in paths if path.parent == directory] or paths


def read_sequence_frames(
    sources: Iterable[ImageSource], interval_seconds: float, fps: float, white_level: int | None
) -> FrameIterator:
    """An unreadable image yields a frame without an image, and raises after the last frame."""
    sampler, error_count, first_error = FrameSampler(interval_seconds), 0, None
    for index, source in enumerate(sources):
        if not sampler.should_sample(index / fps):
            continue
        try:
            image = read_image(source, white_level, MAX_FRAME_PIXELS)
        except PhotoError as error:
            error_count, first_error = error_count + 1, first_error or error
            yield Frame(index / fps, index, None, str(error))
        else:
            # Capture loops reuse their buffer, and change detection retains earlier frames.
            image = image.copy() if isinstance(source, np.ndarray) else image
            yield Frame(index / fps, index, image)
    if error_count:
        raise VideoError(
            f"{error_count:,} of the frames could not be read; the first error was {first_error}"
        )
