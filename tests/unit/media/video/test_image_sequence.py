import numpy as np
import pytest
from PIL import Image

from headcount.errors import UsageError, VideoError
from headcount.media.video.sources import read_frames
from test_support.videos import SMALL_IMAGE


def test_directory_is_read_in_natural_order_at_the_given_fps(tmp_path):
    (tmp_path / "thumbnails").mkdir()
    for value in range(1, 11):
        for directory in (tmp_path, tmp_path / "thumbnails"):
            Image.new("L", (8, 8), value).save(directory / f"{value}.png")
    frames = [*read_frames(tmp_path, 0.5, fps=0.25)]
    assert [frame.time for frame in frames] == [*range(0, 40, 4)]
    assert [frame.image[0, 0, 0] for frame in frames] == [*range(1, 11)]


def test_unreadable_image_is_unknown_and_raises_after_the_last_frame(tmp_path):
    for index in range(3):
        Image.fromarray(SMALL_IMAGE).save(tmp_path / f"{index}.jpg")
    (tmp_path / "1.jpg").write_bytes((tmp_path / "1.jpg").read_bytes()[:900])
    frames = []
    with pytest.raises(VideoError, match=r"1 of the frames.*1\.jpg"):
        frames.extend(read_frames(tmp_path, 0))
    assert [frame.image is None for frame in frames] == [False, True, False]


def test_empty_directory_raises(tmp_path):
    with pytest.raises(VideoError, match="no images"):
        read_frames(tmp_path, 0)


def test_image_over_the_frame_limit_is_rejected_from_its_header(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 9000 8000 255\n")
    with pytest.raises(VideoError, match="9000x8000 is over the limit of 64 megapixels"):
        [*read_frames(tmp_path, 0)]


def test_iterable_is_sampled_at_the_given_fps():
    frames = [*read_frames(iter([SMALL_IMAGE] * 10), 0.5, fps=8)]
    assert [(frame.time, frame.index) for frame in frames] == [(0, 0), (0.5, 4), (1, 8)]


def test_iterable_may_reuse_its_buffer():
    def generate_images():
        buffer = np.empty((8, 8, 3), np.uint8)
        for value in range(3):
            buffer[:] = value
            yield buffer

    frames = [*read_frames(generate_images(), 0)]
    assert [frame.image.max() for frame in frames] == [0, 1, 2]


@pytest.mark.parametrize(
    "source",
    [SMALL_IMAGE, SMALL_IMAGE[..., 0], None, 1.5, b"a.mp4"],
    ids=lambda source: type(source).__name__,
)
def test_source_of_an_invalid_type_raises_usage_error(source):
    with pytest.raises(UsageError, match="source must be"):
        read_frames(source, 0)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".tif"])
def test_every_frame_of_an_animation_or_tiff_stack_is_read(tmp_path, suffix):
    path, values = tmp_path / f"clip{suffix}", [40, 120, 200]
    first_image, *other_images = (Image.new("RGB", (32, 32), (value,) * 3) for value in values)
    first_image.save(path, save_all=True, append_images=other_images, duration=1000)
    frames = [*read_frames(path, 0)]
    assert [frame.time for frame in frames] == [0, 1, 2]
    assert [frame.image.mean() for frame in frames] == pytest.approx(values, abs=3)
