import csv
import json
import signal
import socket
import subprocess
import sys
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

from test_support.cameras import HTTP_PASSWORD, create_certificate, run_http_camera
from test_support.paths import HEADCOUNT_COMMAND
from test_support.rooms import TWO_ZONES_TOML, make_room_image, read_video, write_video

requires_file_size_limit = pytest.mark.skipif(sys.platform == "win32", reason="requires ulimit")


@pytest.fixture
def video_path(tmp_path):
    images = [make_room_image(1)] * 4 + [make_room_image(3)] * 6
    images += [np.zeros_like(make_room_image())] * 2 + [make_room_image(3)] * 2
    return write_video(tmp_path / "room.mp4", images, 2, options={"movflags": "faststart"})


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def start_watch_process(directory, *arguments):
    command = [*HEADCOUNT_COMMAND, "watch", *arguments, "--format", "jsonl"]
    return subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_json_lines_and_summary_report_each_reading(run_cli, tmp_path, video_path):
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    result = run_cli("watch", video_path, "--format", "jsonl", "--zones", "zones.toml")
    lines = parse_json_lines(result.stdout)
    assert [(line["frame"], line["time"]) for line in lines] == [
        (index, index / 2) for index in range(14)
    ]
    assert [line["occupancy"] for line in lines] == [1] * 6 + [3] * 4 + [None] * 2 + [3] * 2
    assert all(len(line["boxes"]) == len(line["scores"]) == (line["heads"] or 0) for line in lines)
    assert [*lines[9]["zones"].values()] == [2, 1]
    assert "dark" in lines[10]["problem"]
    summary = "peak 3 at 0:00:03.0; mean 1.91; occupied 0:00:05.5 (100%); unknown 0:00:01.0"
    assert summary in result.stderr


def test_overlay_and_plot_show_the_readings(run_cli, tmp_path, video_path):
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    options = ["--overlay", "out/a.mp4", "--plot", "plots/a.png", "--zones", "zones.toml"]
    lines = parse_json_lines(run_cli("watch", video_path, "--format", "jsonl", *options).stdout)
    times, images = zip(*read_video(tmp_path / "out/a.mp4"), strict=True)
    assert [*times] == [index / 2 for index in range(14)]
    x1, y1, x2, _ = map(round, lines[0]["boxes"][0])
    red, _, blue = images[0][y1, x1:x2].mean(axis=0)
    assert red > blue + 50
    assert len(Image.open(tmp_path / "plots/a.png").getcolors(10**6)) > 10


def test_table_has_a_row_per_change_and_the_last_reading(run_cli, video_path):
    rows = run_cli("watch", video_path).stdout.splitlines()
    assert [row.split()[2] for row in rows] == ["Occupancy", "1", "3", "?", "3", "3"]


def test_csv_has_a_row_per_reading_up_to_the_duration(run_cli, video_path):
    result = run_cli("watch", video_path, "--format", "csv", "--every", "1", "--duration", "5")
    assert [row["heads"] for row in csv.DictReader(result.stdout.splitlines())] == [*"11333", ""]


def test_truncated_file_keeps_its_readings_and_overlay(run_cli, tmp_path, video_path):
    video_path.write_bytes(video_path.read_bytes()[:-3000])
    result = run_cli("watch", video_path, "--format", "jsonl", "--overlay", "a.mkv", status=1)
    assert "truncated" in result.stderr and "peak 3" in result.stderr
    assert len(read_video(tmp_path / "a.mkv")) == len(result.stdout.splitlines()) > 8


@pytest.mark.parametrize(
    "options",
    [
        ["--overlay", "room.mp4"],
        ["--overlay", "a.jpg"],
        ["--plot", "room.mp4"],
        ["--blur"],
        ["--every", "-1"],
        ["--fps", "0"],
        ["--threads", "0"],
        ["--ca-file", "missing.pem"],
    ],
    ids=" ".join,
)
def test_usage_error_modifies_no_file(run_cli, tmp_path, video_path, options):
    original_content = video_path.read_bytes()
    assert not run_cli("watch", "room.mp4", *options, status=2).stdout
    assert [*tmp_path.iterdir()] == [video_path]
    assert video_path.read_bytes() == original_content


def test_unreadable_source_leaves_the_overlay_path_unchanged(run_cli, tmp_path, video_path):
    (tmp_path / "bad.mp4").write_text("text")
    original_content = video_path.read_bytes()
    assert "not a video" in run_cli("watch", "bad.mp4", "--overlay", video_path, status=1).stderr
    assert video_path.read_bytes() == original_content


@pytest.mark.parametrize(
    ("video_suffix", "plot_suffix"), [("mp4", "png"), ("mkv", "svg"), ("mov", "pdf")]
)
def test_existing_outputs_are_backed_up_once(run_cli, tmp_path, video_suffix, plot_suffix):
    write_video(tmp_path / "a.mp4", [make_room_image()] * 2)
    for suffix in (video_suffix, plot_suffix):
        (tmp_path / f"b.{suffix}").write_text("user data")
    for _ in range(2):
        run_cli("watch", "a.mp4", "--overlay", f"b.{video_suffix}", "--plot", f"b.{plot_suffix}")
    assert [path.read_text() for path in tmp_path.glob("b.previous*")] == ["user data"] * 2


@pytest.fixture
def run_with_full_disk(run_cli, tmp_path):
    """Write overlay.mp4, and return a function that reruns with space for 90% of it."""
    dark_images = np.random.default_rng(0).integers(0, 24, (320, 144, 192, 3), np.uint8)
    write_video(tmp_path / "a.mp4", [*dark_images])  # dark frames skip inference
    arguments = ["watch", "a.mp4", "--every", "0", "--overlay", "overlay.mp4"]
    run_cli(*arguments)
    block_count = (tmp_path / "overlay.mp4").stat().st_size * 9 // 10 // 512

    def run_command():
        command = ["sh", "-c", f'ulimit -f {block_count}; exec "$@"', "sh", *HEADCOUNT_COMMAND]
        result = subprocess.run(command + arguments, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 1
        assert "too large" in result.stderr and "Traceback" not in result.stderr

    return run_command


@requires_file_size_limit
def test_full_disk_preserves_the_existing_overlay(run_with_full_disk, tmp_path):
    original_content = (tmp_path / "overlay.mp4").read_bytes()
    run_with_full_disk()
    assert (tmp_path / "overlay.mp4").read_bytes() == original_content
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "overlay.mp4"]


@requires_file_size_limit
def test_full_disk_leaves_a_playable_new_overlay(run_with_full_disk, tmp_path):
    (tmp_path / "overlay.mp4").unlink()
    run_with_full_disk()
    with av.open(str(tmp_path / "overlay.mp4")) as container:
        assert len([*islice(container.decode(video=0), 100)]) == 100


@pytest.mark.parametrize("variable", ["HEADCOUNT_CAMERA_PASSWORD", "HEADCOUNT_SOURCE"])
def test_credentials_are_read_from_the_environment(run_cli, variable):
    with run_http_camera() as url:
        arguments, value = [], f"{url}/stream"
        if variable == "HEADCOUNT_CAMERA_PASSWORD":
            arguments, value = [f"http://admin@{url.rpartition('@')[2]}/stream"], HTTP_PASSWORD
        options = ["--duration", "0.1", "--format", "jsonl"]
        result = run_cli("watch", *arguments, *options, env={variable: value})
    assert parse_json_lines(result.stdout)[0]["occupancy"] == 2


def test_tls_options_connect_to_a_self_signed_camera(run_cli, tmp_path):
    certificate = create_certificate(tmp_path)
    with run_http_camera(certificate=certificate) as url:
        arguments = ["watch", f"{url}/stream", "--duration", "0.01"]
        assert "--ca-file" in run_cli(*arguments, status=1).stderr
        assert "peak 2" in run_cli(*arguments, "--ca-file", certificate.path).stderr
        assert "peak 2" in run_cli(*arguments, "--no-verify-tls").stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_finalizes_the_overlay_and_plot(tmp_path, signal_number):
    options = ["--overlay", "a.mp4", "--plot", "a.svg"]
    with (
        run_http_camera() as url,
        start_watch_process(tmp_path, f"{url}/stream", *options) as process,
    ):
        lines = [json.loads(process.stdout.readline()) for _ in range(3)]
        process.send_signal(signal_number)
        _, stderr = process.communicate()
    assert [line["occupancy"] for line in lines] == [2] * 3 and lines[0]["clock"]
    assert "peak 2" in stderr and "Traceback" not in stderr
    assert len(read_video(tmp_path / "a.mp4")) >= 3 and (tmp_path / "a.svg").exists()


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_unresponsive_camera_is_unknown_and_interruptible(tmp_path, scheme):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/"
        with start_watch_process(tmp_path, url) as process:
            line = json.loads(process.stdout.readline())
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate()
    assert "Traceback" not in stderr
    assert line["heads"] is None and line["occupancy"] is None and process.returncode == 130
