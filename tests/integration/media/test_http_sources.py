import time
from contextlib import closing
from itertools import islice

import pytest

from headcount.media.video import connection, live_stream
from headcount.media.video.frames import DAMAGED_FRAME
from headcount.media.video.sources import read_frames
from test_support.cameras import encode_snapshot, run_http_camera
from test_support.rooms import make_room_image
from test_support.videos import SMALL_IMAGE, compute_mean_error, encode_video, make_noise_images

FRAGMENTED_MP4 = {"movflags": "empty_moov+frag_keyframe"}


def take_frames(url, frame_count, interval_seconds=0):
    with closing(read_frames(url, interval_seconds)) as frames:
        return [*islice(frames, frame_count)]


@pytest.mark.parametrize(
    ("path", "image_format"),
    [
        ("/a.jpg", "JPEG"),
        ("/S.JPG", "JPEG"),
        ("/a.png", "PNG"),
        ("/cgi?f=a.jpg", "JPEG"),
        ("/a.jpg?x=1", "JPEG"),
        ("/cgi", "JPEG"),
    ],
)
def test_snapshot_without_content_length_is_polled(path, image_format):
    with run_http_camera({path: encode_snapshot(image_format)}) as url:
        frames = take_frames(url + path, 2)
    assert [frame.index for frame in frames] == [0, 1]
    assert compute_mean_error(frames[1].image, make_room_image(2)) < 3


@pytest.mark.parametrize("send_content_length", [False, True])
@pytest.mark.parametrize("percent", [55, 75, 95])
def test_truncated_snapshot_is_damaged(percent, send_content_length):
    snapshot = encode_snapshot()
    routes = {"/a.jpg": snapshot[: len(snapshot) * percent // 100]}
    with run_http_camera(routes, send_content_length=send_content_length) as url:
        (frame,) = take_frames(f"{url}/a.jpg", 1)
    assert frame.image is None and frame.error_message == DAMAGED_FRAME


@pytest.mark.parametrize("send_content_length", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", FRAGMENTED_MP4),
        ("a.mkv", {}),
        ("a.ts", {}),
    ],
    ids=["index last", "index first", "fragmented", "mkv", "ts"],
)
def test_recording_is_read_once_and_completely(tmp_path, name, options, send_content_length):
    path = encode_video(tmp_path / name, make_noise_images(100), options=options)
    routes = {"/clip": path.read_bytes()}
    with run_http_camera(routes, send_content_length=send_content_length) as url:
        frames = take_frames(f"{url}/clip", 20, interval_seconds=1)
    assert [frame.index for frame in frames] == [*range(0, 100, 10)]


@pytest.mark.parametrize(("name", "options"), [("a.mp4", FRAGMENTED_MP4), ("a.ts", {})])
def test_stream_that_arrives_in_real_time_is_live(tmp_path, name, options):
    content = encode_video(tmp_path / name, make_noise_images(200), options=options).read_bytes()

    def generate_chunks():
        chunk_size = len(content) // 200
        for offset in range(0, len(content), chunk_size):
            yield content[offset : offset + chunk_size]
            time.sleep(0.1)

    with run_http_camera({"/live": generate_chunks}) as url:
        (frame,) = take_frames(f"{url}/live", 1)
    assert frame.wall_clock_time is not None and frame.image is not None


def test_slow_consumer_receives_the_latest_frame():
    with run_http_camera() as url, closing(read_frames(f"{url}/stream", 0)) as frames:
        first_index = next(frames).index
        time.sleep(1)
        assert next(frames).index > first_index + 1


def test_live_hls_has_no_gaps_when_segments_are_longer_than_the_timeout(tmp_path, monkeypatch):
    segment_seconds = 3
    for module in (connection, live_stream):
        monkeypatch.setattr(module, "FRAME_TIMEOUT_SECONDS", 2)
    routes = {
        f"/{index}.ts": encode_video(
            tmp_path / "a.ts",
            [SMALL_IMAGE] * 10 * segment_seconds,
            start_seconds=index * segment_seconds,
        ).read_bytes()
        for index in range(12)
    }
    start_time = time.monotonic()

    def generate_playlist():
        first_index = int((time.monotonic() - start_time) / segment_seconds)
        yield b"#EXTM3U\n#EXT-X-TARGETDURATION:%d\n" % segment_seconds
        yield b"#EXT-X-MEDIA-SEQUENCE:%d\n" % first_index
        for index in range(first_index, first_index + 3):
            yield b"#EXTINF:%d,\n%d.ts\n" % (segment_seconds, index)

    with run_http_camera(routes | {"/live.m3u8": generate_playlist}) as url:
        frames = take_frames(f"{url}/live.m3u8", 20, interval_seconds=0.5)
    assert {frame.error_message for frame in frames} == {None}
    assert frames[-1].index > 2 * 10 * segment_seconds  # beyond the initial segments
