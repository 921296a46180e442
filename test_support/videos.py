"""Small videos with the properties that real recorders produce."""

from fractions import Fraction

import av
import numpy as np

from test_support.rooms import make_room_image

SMALL_IMAGE = np.ascontiguousarray(make_room_image()[::4, ::4])


def make_noise_images(image_count):
    """Return incompressible images, so that each takes a similar fraction of a video file."""
    return [*np.random.default_rng(0).integers(0, 256, (image_count, 64, 64, 3), np.uint8)]


def encode_video(
    path, images, *, fps=10, start_seconds=0, codec="libx264", options=None, configure_stream=None
):
    """`options` apply to the muxer and encoder. `configure_stream(stream)` runs before encoding."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, fps, {"g": str(fps)})
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        if codec == "mjpeg":
            stream.cctx.pix_fmt = "yuvj420p"
        else:
            stream.cctx.options["preset"] = "ultrafast"
        if configure_stream:
            configure_stream(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = round(start_seconds * fps) + index, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def compute_mean_error(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    return np.abs(np.asarray(actual, int) - np.asarray(expected, int)).mean()
