from fractions import Fraction

import av
import numpy as np
import pytest

from headcount.errors import UsageError, VideoError
from headcount.media.video.sources import read_frames
from test_support.rooms import make_room_image, write_video
from test_support.videos import SMALL_IMAGE, encode_video, make_noise_images

MPEG_TS_WRAP_SECONDS = 2**33 / 90_000


def read_times(source, fps=None):
    return [frame.time for frame in read_frames(source, 0, fps)]


def concatenate_files(output_path, input_paths):
    output_path.write_bytes(b"".join(path.read_bytes() for path in input_paths))
    return output_path


def truncate_to_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264", "지단: 100%.mov"])
def test_times_come_from_the_stream(tmp_path, name):
    write_video(tmp_path / name, [SMALL_IMAGE] * 50, Fraction(24000, 1001))
    assert read_times(tmp_path / name) == pytest.approx(np.arange(50) * 1001 / 24000, abs=0.002)


@pytest.fixture
def variable_rate_video(tmp_path):
    milliseconds = [500, 540, 580, 1600, 1640, 90_000, 90_100]
    return write_video(tmp_path / "a.mkv", [SMALL_IMAGE] * 7, 10, milliseconds)


def test_variable_frame_rate_is_sampled_in_seconds(variable_rate_video):
    assert read_times(variable_rate_video) == [0, 0.04, 0.08, 1.1, 1.14, 89.5, 89.6]
    assert [frame.index for frame in read_frames(variable_rate_video, 1)] == [0, 3, 5]


def test_fps_replaces_the_timestamps(variable_rate_video):
    assert read_times(variable_rate_video, fps=2) == [0, 0.5, 1, 1.5, 2, 2.5, 3]


def test_sampling_does_not_drift(tmp_path):
    path = encode_video(tmp_path / "a.mp4", [SMALL_IMAGE] * 100)
    assert [frame.index for frame in read_frames(path, 0.3)] == [*range(0, 100, 3)]


@pytest.mark.parametrize("start_times", [(36_000, 0), (0, 36_000), (100, 0), (0, 60)], ids=str)
def test_timestamp_reset_does_not_change_the_duration(tmp_path, start_times):
    segment_paths = [
        encode_video(tmp_path / f"{index}.ts", [SMALL_IMAGE] * 10, start_seconds=start_seconds)
        for index, start_seconds in enumerate(start_times)
    ]
    path = concatenate_files(tmp_path / "a.ts", segment_paths)
    assert read_times(path) == pytest.approx(np.arange(20) / 10)


def test_timestamp_wraparound_is_not_truncation(tmp_path):
    start_seconds = MPEG_TS_WRAP_SECONDS - 2.5
    path = encode_video(tmp_path / "a.ts", [SMALL_IMAGE] * 50, start_seconds=start_seconds)
    assert read_times(path) == pytest.approx(np.arange(50) / 10)


def test_time_lapse_transport_stream_keeps_its_intervals(tmp_path):
    path = write_video(tmp_path / "a.ts", [SMALL_IMAGE] * 6, Fraction(1, 30))
    assert read_times(path) == pytest.approx(np.arange(6) * 30)


def test_frame_size_may_change_midway(tmp_path):
    segment_paths = [
        write_video(tmp_path / f"{stride}.ts", [make_room_image()[::stride, ::stride]] * 10)
        for stride in (4, 2)
    ]
    frames = [*read_frames(concatenate_files(tmp_path / "a.ts", segment_paths), 0)]
    assert [frame.image.shape[1] for frame in frames] == [192] * 10 + [384] * 10
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 10)


@pytest.mark.parametrize("name", ["a.mjpeg", "a.mjpg"])
def test_raw_mjpeg_requires_fps(tmp_path, name):
    path = encode_video(tmp_path / name, [SMALL_IMAGE] * 3, codec="mjpeg")
    with pytest.raises(UsageError, match=f"{name}: .*--fps"):
        read_times(path)
    assert read_times(path, fps=2) == [0, 0.5, 1]


def test_raw_hevc_without_timing_requires_fps(tmp_path):
    def disable_timing(stream):
        stream.cctx.options["x265-params"] = "vui-timing-info=0:log-level=0"

    path = tmp_path / "a.hevc"
    encode_video(path, [SMALL_IMAGE] * 3, codec="libx265", configure_stream=disable_timing)
    with pytest.raises(UsageError, match="--fps"):
        read_times(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_truncated_file_yields_its_frames_and_then_raises(tmp_path, name):
    options = {"movflags": "faststart"} if name.endswith(".mp4") else {}
    path = truncate_to_half(write_video(tmp_path / name, make_noise_images(60), options=options))
    frames = []
    with pytest.raises(VideoError, match="truncated"):
        frames.extend(read_frames(path, 0))
    assert 20 < sum(frame.image is not None for frame in frames) < 35


def test_mp4_truncated_before_its_index_raises(tmp_path):
    path = truncate_to_half(encode_video(tmp_path / "a.mp4", make_noise_images(20)))
    with pytest.raises(VideoError, match="truncated"):
        read_times(path)


def test_audio_file_has_no_video_stream(tmp_path):
    with av.open(str(tmp_path / "a.wav"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000)
        silent_frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        silent_frame.sample_rate = 8000
        container.mux(stream.encode(silent_frame))
    with pytest.raises(VideoError, match="no video stream"):
        read_times(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("notes.txt", "Plain text.\n" * 300, "no video stream"),
        ("empty.mp4", "", "not a video"),
        ("missing.mp4", None, "no such file"),
    ],
    ids=["text", "empty", "missing"],
)
def test_non_video_error_names_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(VideoError, match=cause):
        read_times(tmp_path / name)


def test_metadata_that_is_not_utf8_is_ignored(tmp_path):
    content = encode_video(tmp_path / "a.avi", [SMALL_IMAGE] * 2).read_bytes()
    assert b"Lavf" in content
    (tmp_path / "a.avi").write_bytes(content.replace(b"Lavf", b"Caf\xe9"))
    assert len(read_times(tmp_path / "a.avi")) == 2
