from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition

from headcount.errors import VideoError
from headcount.media.video.sources import read_frames
from test_support.rooms import make_room_image
from test_support.videos import SMALL_IMAGE, compute_mean_error, encode_video

YCGCO_MATRIX_ID, ICTCP_MATRIX_ID = 8, 14


def read_first_image(path):
    return next(read_frames(path, 0)).image


def encode_anamorphic_video(path, aspect_ratio, degrees=0):
    def configure_stream(stream):
        stream.cctx.sample_aspect_ratio = aspect_ratio
        stream.set_display_rotation(degrees)

    height, width = SMALL_IMAGE.shape[:2]
    stored_image = cv2.resize(SMALL_IMAGE, (round(width / aspect_ratio), height))
    return encode_video(path, [stored_image] * 2, configure_stream=configure_stream)


def encode_planes(path, planes, matrix_id):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "qp": "0"})
        stream.cctx.height, stream.cctx.width = planes.shape[1:]
        frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
        stream.cctx.pix_fmt = "yuv444p"
        stream.cctx.colorspace = frame.colorspace = matrix_id
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotated_video_is_read_upright(tmp_path, quarter_turns):
    path = encode_video(
        tmp_path / "a.mp4",
        [np.rot90(SMALL_IMAGE, -quarter_turns)] * 2,
        configure_stream=lambda stream: stream.set_display_rotation(90 * quarter_turns),
    )
    assert compute_mean_error(read_first_image(path), SMALL_IMAGE) < 8


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("aspect_ratio", [Fraction(2), Fraction(4, 3), Fraction(1, 2)], ids=str)
def test_width_is_scaled_by_the_sample_aspect_ratio(tmp_path, name, aspect_ratio):
    path = encode_anamorphic_video(tmp_path / name, aspect_ratio)
    assert compute_mean_error(read_first_image(path), SMALL_IMAGE) < 8


def test_sample_aspect_ratio_applies_before_rotation(tmp_path):
    path = encode_anamorphic_video(tmp_path / "a.mp4", Fraction(2), degrees=90)
    assert compute_mean_error(read_first_image(path), np.rot90(SMALL_IMAGE)) < 8


def test_sample_aspect_ratio_may_change_midway(tmp_path):
    paths = [encode_anamorphic_video(tmp_path / f"{ratio}.ts", Fraction(ratio)) for ratio in (1, 2)]
    (tmp_path / "a.ts").write_bytes(b"".join(path.read_bytes() * 10 for path in paths))
    frames = [*read_frames(tmp_path / "a.ts", 0)]
    assert {frame.image.shape for frame in frames} == {SMALL_IMAGE.shape}


def test_pixel_limit_applies_after_scaling(tmp_path):
    def configure_stream(stream):
        stream.cctx.sample_aspect_ratio = Fraction(250)

    path = encode_video(tmp_path / "a.mp4", [make_room_image()], configure_stream=configure_stream)
    with pytest.raises(VideoError, match="64 megapixels"):
        read_first_image(path)


def test_default_track_is_selected(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("libx264", 10) for _ in range(2)]
        for stream, size in zip(streams, (16, 32), strict=True):
            stream.cctx.width = stream.cctx.height = size
        streams[1].disposition = Disposition.default.value
        for stream in streams:
            container.mux(stream.encode(av.VideoFrame.solid(16, 16)) + stream.encode(None))
    assert read_first_image(tmp_path / "a.mkv").shape == (32, 32, 3)


def test_ycgco_is_converted_to_rgb(tmp_path):
    red, green, blue = np.moveaxis(SMALL_IMAGE / 255, 2, 0)
    luma = 16 + 219 * (green / 2 + (red + blue) / 4)
    chroma = 128 + 224 * np.array([green / 2 - (red + blue) / 4, (red - blue) / 2])
    planes = np.rint([luma, *chroma]).astype(np.uint8)
    path = encode_planes(tmp_path / "a.mkv", planes, YCGCO_MATRIX_ID)
    assert compute_mean_error(read_first_image(path), SMALL_IMAGE) < 1


def test_ictcp_preserves_luma(tmp_path):
    gray = SMALL_IMAGE[..., 1]
    planes = np.full((3, *gray.shape), 128, np.uint8)
    planes[0] = np.rint(16 + gray * (219 / 255))
    path = encode_planes(tmp_path / "a.mkv", planes, ICTCP_MATRIX_ID)
    assert compute_mean_error(read_first_image(path), np.dstack([gray] * 3)) < 1
