"""Decoders for live cameras: FFmpeg for network streams, and OpenCV for webcams."""

from collections.abc import Iterator
from typing import Any

import av
import cv2
import numpy as np

from headcount.core.array_types import ImageArray
from headcount.errors import VideoError
from headcount.media.video.conversion import FrameConverter, configure_decoder
from headcount.media.video.frames import DAMAGED_FRAME, MAX_FRAME_PIXELS
from headcount.media.video.live_stream import EncodedFrame

_JPEG_START_OF_SCAN, _JPEG_END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


class PacketDecoder:
    """Owns a separate codec context, because the receiver thread may close the container's."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec: Any = av.CodecContext.create(stream.cctx.name, "r")
        self._codec.extradata = stream.cctx.extradata
        self._codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        configure_decoder(self._codec)
        self._converter = FrameConverter(stream)
        self._frame: av.VideoFrame | None = None

    def reset(self) -> None:
        self._codec.flush_buffers()

    def decode(self, data: Any) -> bool:
        try:
            frames = self._codec.decode(data)
        except av.FFmpegError:
            if self._codec.name != "mjpeg":
                return False  # the frames that depend on this packet are flagged or turn gray
            self._frame = None
            return True
        if frames:
            self._frame = None if self._is_missing_scans(data) else frames[-1]
        return bool(frames)

    def get_image(self) -> ImageArray:
        if self._frame is None or self._frame.is_corrupt:
            raise VideoError(DAMAGED_FRAME)
        return self._converter.convert_to_rgb(self._frame, self._codec)

    def _is_missing_scans(self, packet: Any) -> bool:
        """A progressive JPEG that is truncated between two scans decodes without an error."""
        if packet is None or self._codec.profile != "Progressive":
            return False
        content = bytes(packet)
        return content.rfind(_JPEG_END_OF_IMAGE) < content.rfind(_JPEG_START_OF_SCAN)


def receive_webcam_frames(device: int | str) -> Iterator[EncodedFrame]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture, decoder = cv2.VideoCapture(device), _WebcamDecoder()
    try:
        while (bgr_image := capture.read()[1]) is not None:
            yield EncodedFrame(decoder, bgr_image, bgr_image.nbytes, is_keyframe=True)
        raise VideoError(f"webcam {device} is missing, in use, or not permitted to this process")
    finally:
        capture.release()


class _WebcamDecoder:
    """OpenCV delivers decoded BGR images, so only the channel order changes."""

    _bgr_image: Any = None

    def reset(self) -> None: ...

    def decode(self, data: Any) -> bool:
        if data is not None:
            self._bgr_image = data
        return data is not None

    def get_image(self) -> ImageArray:
        return np.asarray(cv2.cvtColor(self._bgr_image, cv2.COLOR_BGR2RGB), np.uint8)
