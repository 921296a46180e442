"""The one conversion from FFmpeg's frames to upright RGB with square pixels."""

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from headcount.core.array_types import ImageArray
from headcount.core.cpu import count_usable_cores
from headcount.errors import PhotoError, VideoError
from headcount.media.image.reader import check_image_size
from headcount.media.video.frames import MAX_FRAME_PIXELS

_MAX_THREAD_COUNT = 16  # as in FFmpeg's automatic choice
# Matrix coefficients, numbered as in ITU-T H.273.
_YCGCO_MATRIX_ID = 8
_SUPPORTED_MATRIX_IDS = (0, 1, 2, 4, 5, 6, 7, 9)  # by libswscale
_YCGCO_TO_RGB = np.array([[1, -1, 1, 0], [1, 1, 0, -128], [1, -1, -1, 256]], np.float32)


def select_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the default video track, or else the first."""
    # FFmpeg also reports cover art and text files (the tty demuxer) as video.
    tracks = container.streams.video
    streams = [track for track in tracks if not track.disposition & Disposition.attached_pic]
    if not streams or container.format.name == "tty":
        raise VideoError("no video stream found")
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    if stream.cctx is None:
        raise VideoError("no decoder is available for the video stream's codec")
    if stream.cctx.width and stream.cctx.height:  # a live stream's size may be unknown so far
        _check_frame_size(stream.cctx.width, stream.cctx.height)
    return stream


def get_thread_count() -> int:
    """Return FFmpeg's thread count: the limit that `apply_thread_limit` gave OpenCV."""
    return min(cv2.getNumThreads(), count_usable_cores(), _MAX_THREAD_COUNT)


def configure_decoder(codec: av.CodecContext) -> None:
    codec.thread_count = get_thread_count()
    if codec.name == "mjpeg":  # by default, a truncated JPEG is not flagged as corrupt
        codec.options["err_detect"] = "explode"


class FrameConverter:
    """Converts the frames of one stream. It remains usable after the container is closed."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter = VideoReformatter()
        self._thread_count = get_thread_count()
        self._display_matrix = stream.cctx.coded_side_data.get("display_matrix")
        # The container's sample aspect ratio overrides the bitstream's, which can change midway.
        is_overridden = stream.sample_aspect_ratio != stream.cctx.sample_aspect_ratio
        self._container_aspect_ratio = stream.sample_aspect_ratio if is_overridden else None

    def convert_to_rgb(self, frame: av.VideoFrame, codec: av.VideoCodecContext) -> ImageArray:
        """Apply the color matrix, sample aspect ratio and display matrix. Return (H, W, 3)."""
        aspect_ratio = self._container_aspect_ratio or codec.sample_aspect_ratio or 1
        width = max(1, round(frame.width * float(aspect_ratio)))
        _check_frame_size(max(width, frame.width), frame.height)
        try:
            image = self._convert_colors(frame, width)
        except av.FFmpegError:
            raise VideoError(
                f"cannot convert pixel format {frame.format.name} to RGB; re-encode as yuv420p"
            ) from None
        display_matrix = frame.side_data.get("DISPLAYMATRIX") or self._display_matrix
        if display_matrix is not None:
            image = _apply_display_matrix(image, bytes(display_matrix))
        return np.ascontiguousarray(image)

    def _convert_colors(self, frame: av.VideoFrame, width: int) -> ImageArray:
        if frame.colorspace == _YCGCO_MATRIX_ID and not frame.format.is_rgb:
            planar_frame = self._reformatter.reformat(
                frame,
                width,
                format="yuv444p",
                src_colorspace=Colorspace.DEFAULT,
                dst_colorspace=Colorspace.DEFAULT,
                src_color_range=frame.color_range,
                dst_color_range=ColorRange.JPEG,
                threads=self._thread_count,
            )
            ycgco = cv2.merge([*planar_frame.to_ndarray()])
            return np.asarray(cv2.transform(ycgco, _YCGCO_TO_RGB), np.uint8)
        # For ICtCp and the other HDR matrices, BT.2020 gives the right luma and approximate hues.
        colorspace = None if frame.colorspace in _SUPPORTED_MATRIX_IDS else Colorspace.BT2020
        rgb_frame = self._reformatter.reformat(
            frame, width, format="rgb24", src_colorspace=colorspace, threads=self._thread_count
        )
        return np.asarray(rgb_frame.to_ndarray(), np.uint8)


def _apply_display_matrix(image: ImageArray, display_matrix: bytes) -> ImageArray:
    """Apply the nearest of the eight axis-aligned orientations.

    The 3x3 matrix maps the row vector (x, y, 1) of a stored pixel to its displayed position.
    """
    transform = np.frombuffer(display_matrix, np.int32).reshape(3, 3)[:2, :2].astype(np.float64)
    if np.trace(np.abs(transform)) < np.trace(np.abs(np.flipud(transform))):
        image, transform = image.swapaxes(0, 1), np.flipud(transform)
    x_scale, y_scale = np.diag(transform)
    if x_scale < 0:
        image = np.fliplr(image)
    return np.flipud(image) if y_scale < 0 else image


def _check_frame_size(width: int, height: int) -> None:
    try:
        check_image_size(width, height, MAX_FRAME_PIXELS)
    except PhotoError as error:
        raise VideoError(f"frame size {error}") from None
