"""A synthetic room with people cropped from the sample image, and video files of it."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image, ImageDraw

from test_support.paths import SAMPLE_IMAGE_PATH

ROOM_SIZE = (768, 432)
PERSON_CROP_BOXES = [(22, 112, 100, 270), (212, 92, 278, 270), (742, 98, 800, 270)]
PERSON_POSITIONS = [(90, 110), (300, 120), (600, 110)]
HEAD_POSITIONS = np.array([(147, 143), (328, 150), (633, 143)])
TWO_ZONES_TOML = """
[[zones]]
name = "Left"
polygon = [[0, 0], [0.6, 0], [0.6, 1], [0, 1]]
[[zones]]
name = "=Right $\\\\x$ [b]"
polygon = [[0.6, 0], [1, 0], [1, 1], [0.6, 1]]
"""


@cache
def make_room_image(people=3):
    image, sample_image = (
        Image.new("RGB", ROOM_SIZE, (190, 195, 190)),
        Image.open(SAMPLE_IMAGE_PATH),
    )
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 330, 768, 432), (120, 100, 80))
    draw.rectangle((430, 40, 550, 200), (225, 235, 245), (70, 70, 70), 4)
    for crop_box, position in zip(PERSON_CROP_BOXES[:people], PERSON_POSITIONS, strict=False):
        image.paste(sample_image.crop(crop_box), position)
    draw.rectangle((40, 265, 720, 300), (150, 105, 60))
    return np.asarray(image)


def write_video(path, frames, rate=10, times=None, codec="libx264", rotation=0, options=None):
    """`times` are in milliseconds."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"preset": "veryfast", "g": "10"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        time_base = Fraction(1, 1000) if times else 1 / Fraction(rate)
        stream.cctx.time_base = time_base
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = times[index] if times else index, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_video(path):
    with av.open(str(path)) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]
