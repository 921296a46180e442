import shutil
import signal
import threading
import time
from contextlib import closing
from itertools import count, islice, pairwise

import cv2
import pytest

import headcount
from headcount.media.video import connection, live_stream
from headcount.media.video.live_stream import EncodedFrame, read_camera_frames
from headcount.media.video.sources import read_frames
from test_support.cameras import (
    find_free_port,
    generate_mjpeg_parts,
    run_http_camera,
    run_rtsp_camera,
)
from test_support.rooms import make_room_image
from test_support.videos import encode_video

requires_mediamtx = pytest.mark.skipif(
    not shutil.which("mediamtx"), reason="mediamtx is not installed"
)


def read_until_occupancy(readings, expected_occupancy):
    """Return the set of occupancies that preceded `expected_occupancy`."""
    earlier_occupancies = set()
    for reading in islice(readings, 200):
        if reading.occupancy == expected_occupancy:
            return earlier_occupancies
        earlier_occupancies.add(reading.occupancy)
    pytest.fail(f"expected occupancy {expected_occupancy}, but the last reading was {reading}")


@requires_mediamtx
def test_rtsp_is_unknown_while_disconnected_or_stalled_and_recovers(tmp_path):
    port = find_free_port()
    with closing(headcount.watch(f"rtsp://admin:s3@cret%23x@127.0.0.1:{port}/room")) as readings:
        assert "refused" in next(readings).problem
        with run_rtsp_camera(tmp_path, port, 2) as server:
            assert read_until_occupancy(readings, 2) <= {None}
            server.send_signal(signal.SIGSTOP)
            assert read_until_occupancy(readings, None) <= {2}
            server.send_signal(signal.SIGCONT)
            assert read_until_occupancy(readings, 2) <= {None}
        assert read_until_occupancy(readings, None) <= {2}
        with run_rtsp_camera(tmp_path, port, 3, codec="libx265"):
            assert read_until_occupancy(readings, 3) <= {None, 2}


@requires_mediamtx
def test_wrong_password_is_reported_but_not_printed(run_cli_subprocess, tmp_path):
    port = find_free_port()
    with run_rtsp_camera(tmp_path, port, 1):
        url = f"rtsp://admin:hunter2@127.0.0.1:{port}/room?token=hunter2"
        with closing(headcount.watch(url)) as readings:
            assert any("password" in reading.problem for reading in islice(readings, 30))
        result = run_cli_subprocess("watch", url, "--duration", "1", "--format", "jsonl", status=1)
    assert "hunter2" not in result.stdout + result.stderr
    assert "no usable frame" in result.stderr


def test_stalled_http_stream_is_reconnected(monkeypatch):
    monkeypatch.setattr(connection, "FRAME_TIMEOUT_SECONDS", 1)
    connection_indices, stop_event = count(), threading.Event()

    def generate_parts():
        if next(connection_indices) == 0:
            yield from islice(generate_mjpeg_parts(), 10)
            stop_event.wait()
        yield from generate_mjpeg_parts()

    with (
        run_http_camera({"/stream": generate_parts}) as url,
        closing(read_frames(f"{url}/stream", 0.5)) as frames,
    ):
        has_recovered = any((frame.index or 0) > 10 for frame in islice(frames, 12))
        stop_event.set()
    assert has_recovered


def test_snapshots_are_counted():
    with run_http_camera() as url, closing(headcount.watch(f"{url}/still.jpg")) as readings:
        assert [reading.occupancy for reading in islice(readings, 3)] == [2] * 3


def test_overloaded_decoder_skips_to_keyframes(monkeypatch, caplog):
    monkeypatch.setattr(live_stream, "_DECODE_BUDGET_SECONDS", 0.05)
    decoder_calls = []

    class SlowDecoder:
        def reset(self):
            decoder_calls.append("reset")

        def decode(self, index):
            time.sleep(0.1)
            if index is not None:
                decoder_calls.append(index)
            return index is not None

        def get_image(self):
            return make_room_image()

    def receive_frames():
        decoder = SlowDecoder()
        for index in count():
            time.sleep(0.005)
            yield EncodedFrame(decoder, index, 1, is_keyframe=index % 50 == 0)

    with closing(read_camera_frames(receive_frames, "camera", 0)) as frames:
        *_, last_frame = islice(frames, 10)
    assert last_frame.index >= 100 and len(decoder_calls) < 30 and "substream" in caplog.text
    for previous_call, current_call in pairwise(decoder_calls):
        if current_call != "reset":
            assert (
                current_call % 50 == 0
                if previous_call == "reset"
                else current_call == previous_call + 1
            )


def test_webcam_is_read_through_opencv(tmp_path, monkeypatch):
    capture = cv2.VideoCapture(str(encode_video(tmp_path / "a.mp4", [make_room_image()] * 300)))
    monkeypatch.setattr(cv2, "VideoCapture", {1: capture}.get)
    with closing(headcount.watch("1")) as readings:
        assert read_until_occupancy(readings, 3) <= {None}


def test_missing_webcam_is_unknown(monkeypatch):
    unopened_capture = cv2.VideoCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: unopened_capture)
    with closing(headcount.watch(2)) as readings:
        assert "webcam 2 is missing" in next(readings).problem
