"""The photos and videos to merge. Each is read twice, so that one image is in memory at a time."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from headcount.core.array_types import ImageArray
from headcount.core.results import People
from headcount.errors import PhotoError, UsageError
from headcount.media.file_discovery import VIDEO_SUFFIXES
from headcount.media.image.reader import ImageSource, read_image
from headcount.media.video.file_reader import read_file_frames
from headcount.media.video.frames import Frame
from headcount.mosaic.keyframes import VideoFrame, select_keyframes
from headcount.pipeline.input_discovery import discover_images

_SAMPLE_INTERVAL_SECONDS = 1 / 30
_RAW_STREAM_FPS = 25


@dataclass(frozen=True, eq=False)
class PhotoInput:
    """A photo. With `people`, it is not counted again."""

    name: str
    read_image: Callable[[], ImageArray]
    people: People | None = None

    def read_keyframes(self) -> Iterator[VideoFrame]:
        yield VideoFrame(0, 0, self.read_image())

    def reread_frames(self, frame_indices: Collection[int]) -> Iterator[VideoFrame]:
        return self.read_keyframes()

    def format_name(self, start_time: float, end_time: float) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class VideoInput:
    """A video. `read_frames` receives the sampling interval in seconds."""

    name: str
    read_frames: Callable[[float], Iterable[Frame]]

    def read_keyframes(self) -> Iterator[VideoFrame]:
        return select_keyframes(self._read_intact_frames())

    def reread_frames(self, frame_indices: Collection[int]) -> Iterator[VideoFrame]:
        last_index = max(frame_indices)
        for frame in self._read_intact_frames():
            if frame.index in frame_indices:
                yield frame
            if frame.index == last_index:
                return

    def format_name(self, start_time: float, end_time: float) -> str:
        """Name a frame or a span in the syntax of a media fragment URI."""
        end = f",{end_time:.2f}" if end_time > start_time else ""
        return f"{self.name}#t={start_time:.2f}{end}"

    def _read_intact_frames(self) -> Iterator[VideoFrame]:
        for frame in self.read_frames(_SAMPLE_INTERVAL_SECONDS):
            if frame.image is not None and frame.index is not None:
                yield VideoFrame(frame.index, frame.time, frame.image)


MergeInput = PhotoInput | VideoInput


def open_merge_inputs(sources: Sequence[ImageSource], white_level: int | None) -> list[MergeInput]:
    """Expand directories. An unusable source becomes an input that raises when it is read."""
    inputs: list[MergeInput] = []
    for index, source in enumerate(sources):
        if not isinstance(source, str | os.PathLike):
            inputs.append(PhotoInput(f"sources[{index}]", partial(read_image, source, white_level)))
            continue
        images, errors = discover_images([os.fspath(source)])
        inputs += [_open_file(path, white_level) for path, _ in images]
        inputs += [PhotoInput(name, partial(_raise_error, error)) for name, error in errors.items()]
    return inputs


def _open_file(name: str, white_level: int | None) -> MergeInput:
    path = Path(name)
    if path.exists() and not path.is_file():
        raise UsageError(f"{name}: merging reads each input twice, so it must be a regular file")
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return VideoInput(name, partial(_read_video_file, path))
    return PhotoInput(name, partial(read_image, name, white_level))


def _read_video_file(path: Path, interval_seconds: float) -> Iterator[Frame]:
    try:
        yield from read_file_frames(path, interval_seconds, None)
    except UsageError:  # a raw stream has no frame rate, which here only names the frames
        yield from read_file_frames(path, interval_seconds, _RAW_STREAM_FPS)


def _raise_error(error: PhotoError) -> ImageArray:
    raise error
