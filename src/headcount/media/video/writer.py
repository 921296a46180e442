"""Encoding of timestamped frames as an H.264 video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from headcount.core.array_types import ImageArray
from headcount.core.filesystem import write_atomically
from headcount.errors import OutputError, UsageError
from headcount.media.video.conversion import get_thread_count

_FORMAT_BY_SUFFIX = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TIME_BASE = Fraction(1, 1000)

WriteFrame = Callable[[float, ImageArray], None]


def validate_video_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMAT_BY_SUFFIX:
        raise UsageError(f"overlay must end in one of {', '.join(_FORMAT_BY_SUFFIX)}, got {path}")


@contextmanager
def open_video_writer(path: Path) -> Iterator[WriteFrame]:
    """Yield `write_frame(time, image)`. The frames written are saved even if the block raises.

    After a write error, such as a full disk, the partial video is saved only if `path` is unused.
    """
    format_name = _FORMAT_BY_SUFFIX[path.suffix.lower()]
    options = {"fflags": "bitexact"}  # without random IDs, an identical rerun creates no backup
    if format_name != "matroska":  # fragmented until it is closed, so that a partial file plays
        options["movflags"] = "hybrid_fragmented+frag_keyframe"
    pending_error: BaseException | None = None
    with write_atomically(path) as temporary_path:
        temporary_path.touch()  # FFmpeg would report a permission error only at the first frame
        container = av.open(f"file:{temporary_path}", "w", format_name, options)
        encoder = _VideoEncoder(container)
        try:
            with container:
                try:
                    yield encoder.write_frame
                except av.FFmpegError:
                    raise
                except BaseException as error:
                    pending_error = error
                encoder.flush()
        except av.FFmpegError as error:
            pending_error = OutputError(f"cannot write all of {path}: {error.strerror}")
            if path.exists() or not temporary_path.stat().st_size:
                raise pending_error from None
        if not encoder.has_frames:
            raise pending_error or OutputError(f"cannot write {path}: the source has no frames")
    if pending_error is not None:
        raise pending_error


class _VideoEncoder:
    """Scales every frame to the size of the first."""

    def __init__(self, container: OutputContainer) -> None:
        self._container, self._last_pts = container, -1
        self._stream = container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        self._stream.time_base = self._stream.cctx.time_base = _TIME_BASE
        self._stream.cctx.thread_count = get_thread_count()

    @property
    def has_frames(self) -> bool:
        return self._last_pts >= 0

    def write_frame(self, time: float, image: ImageArray) -> None:
        if not self.has_frames:  # 4:2:0 chroma subsampling requires even dimensions
            codec = self._stream.cctx
            codec.height, codec.width = (length + length % 2 for length in image.shape[:2])
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = self._last_pts = max(round(time / _TIME_BASE), self._last_pts + 1)
        frame.time_base = _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        if self.has_frames:
            self._container.mux(self._stream.encode(None))
