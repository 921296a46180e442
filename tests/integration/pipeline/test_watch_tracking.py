"""Lines, tracks and the heat map through `watch` and `Watcher`, with a fake model."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.errors import UsageError, VideoError
from headcount.pipeline.stream_processor import compute_tracking_interval
from test_support.files import parse_json_lines
from test_support.rooms import read_video
from test_support.tracking import (
    DOOR_TOML,
    HALL_TOML,
    make_door_images,
    make_marker_image,
    use_marker_predictor,
)
from test_support.videos import encode_video

DOOR_TOTALS = {"door": {"in": 2, "out": 1}}


@pytest.fixture(autouse=True)
def fake_model(monkeypatch):
    use_marker_predictor(monkeypatch)


@pytest.fixture
def door_path(tmp_path):
    (tmp_path / "door.toml").write_text(DOOR_TOML)
    return tmp_path / "door.toml"


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("door") / "door.mp4", make_door_images())


@pytest.mark.parametrize("fps", [5, 10, 30])
def test_totals_are_same_at_any_frame_rate(tmp_path, door_path, fps):
    path = encode_video(tmp_path / "a.mp4", make_door_images(fps), fps=fps)
    assert [*headcount.watch(path, zones=door_path)][-1].lines == DOOR_TOTALS


def test_every_sets_only_reporting_interval(video_path, door_path):
    readings = [*headcount.watch(video_path, every=3, zones=door_path)]
    assert [reading.time for reading in readings] == pytest.approx([0, 3, 3.9])
    assert [len(reading.crossings) for reading in readings] == [0, 3, 0]
    assert readings[-1].lines == DOOR_TOTALS


@pytest.mark.parametrize(("every", "expected"), [(0, 0), (0.05, 0.05), (0.25, 0.25 / 3), (3, 0.1)])
def test_tracking_interval_divides_reporting_interval(every, expected):
    assert compute_tracking_interval(every) == pytest.approx(expected)


def test_last_reading_of_iterable_includes_head_just_past_line(door_path):
    readings = [*headcount.watch(iter(make_door_images()[:12]), fps=10, every=0, zones=door_path)]
    assert [reading.lines["door"]["in"] for reading in readings[-2:]] == [0, 1]


def test_damaged_recording_reports_totals_before_its_error(tmp_path, door_path):
    (directory := tmp_path / "frames").mkdir()
    for index, image in enumerate(make_door_images()[:12]):
        Image.fromarray(image).save(directory / f"{index}.bmp")
    (directory / "3.bmp").write_bytes(b"no image")
    readings = []
    with pytest.raises(VideoError, match="1 of the frames"):
        readings.extend(headcount.watch(directory, fps=10, zones=door_path))
    assert readings[-1].lines["door"]["in"] == 1


def test_keyboard_interrupt_reports_crossings_since_last_reading(door_path):
    def generate_images():
        yield from make_door_images()
        raise KeyboardInterrupt

    readings = []
    with pytest.raises(KeyboardInterrupt):
        readings.extend(headcount.watch(generate_images(), fps=10, every=60, zones=door_path))
    assert readings[-1].lines == DOOR_TOTALS


def test_json_line_has_track_ids_lines_and_dwell(run_cli, tmp_path, video_path):
    (tmp_path / "both.toml").write_text(DOOR_TOML + HALL_TOML)
    result = run_cli("watch", video_path, "--zones", "both.toml", "--format", "jsonl")
    records = parse_json_lines(result)
    assert all(len(record["track_ids"]) == len(record["boxes"]) for record in records)
    assert records[1]["track_ids"] == [1] and records[1]["dwell"]["hall"]["present"] == [0.5]
    assert records[-1]["lines"] == DOOR_TOTALS
    assert records[-1]["dwell"]["hall"] == {"present": [], "finished": 3, "median": 1, "p90": 1}
    assert "Line door: 2 in, 1 out" in result.stderr and "finished stays 3" in result.stderr


def test_csv_and_table_have_line_totals(run_cli, video_path, door_path):
    result = run_cli("watch", video_path, "--zones", door_path, "--format", "csv")
    *_, row = csv.DictReader(io.StringIO(result.stdout))
    assert (row["in:door"], row["out:door"], row["gap_seconds"]) == ("2", "1", "0")
    header, *_, last_row = run_cli("watch", video_path, "--zones", door_path).stdout.splitlines()
    assert header.endswith("door in  door out") and last_row.split()[-2:] == ["2", "1"]


def test_lines_restrict_no_counting(video_path, door_path):
    assert max(reading.heads for reading in headcount.watch(video_path, zones=door_path)) == 3


def test_tracks_file_has_one_based_row_per_head_and_frame(run_cli, tmp_path, video_path):
    run_cli("watch", video_path, "--tracks", "out/tracks.txt")
    rows = np.loadtxt(tmp_path / "out/tracks.txt", delimiter=",")
    assert rows[0].tolist() == [1, 1, 27, 7, 8, 8, 0.9, -1, -1, -1]
    assert np.unique(rows[:, 1], return_counts=True)[1].tolist() == [21, 21, 21]


def test_tracks_file_and_heatmap_are_saved_when_generator_is_closed(tmp_path, video_path):
    readings = headcount.watch(video_path, tracks=tmp_path / "a.txt", heatmap=tmp_path / "a.jpg")
    next(readings)
    readings.close()
    assert (tmp_path / "a.txt").read_text().startswith("1,1,") and (tmp_path / "a.jpg").exists()


def test_heatmap_is_brightest_where_head_stayed_longest(tmp_path):
    images = [make_marker_image([(40, 90) if index < 15 else (120, 60)]) for index in range(20)]
    [*headcount.watch(images, fps=2, heatmap=tmp_path / "heat.png")]
    brightness = np.asarray(Image.open(tmp_path / "heat.png").convert("L"))
    assert brightness.shape == images[0].shape[:2]
    assert brightness[90, 40] > brightness[60, 120] > brightness[90, 120] + 20


def test_overlay_shows_line_and_track_ids(tmp_path, door_path):
    images = [make_marker_image([(30, 100)])] * 3
    [*headcount.watch(images, fps=10, zones=door_path, overlay=tmp_path / "a.mp4")]
    red, green, blue = read_video(tmp_path / "a.mp4")[-1][1].astype(int).transpose(2, 0, 1)
    assert ((green - red)[59:62].max(axis=0) > 30).mean() > 0.9
    assert (red - blue)[82:92, 24:36].max() > 60  # the ID, above the box


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--heatmap", "a.gif"], "heatmap must end in"),
        (["--tracks", "a.png", "--heatmap", "a.png"], "tracks must differ"),
        (["--tracks", "door.toml", "--zones", "door.toml"], "door.toml"),
        (["--hold", "-1"], "hold must be"),
        (["--threshold", "2"], "threshold must be"),
    ],
)
def test_invalid_option_is_rejected(run_cli, video_path, door_path, arguments, message):
    assert message in run_cli("watch", video_path, *arguments, status=2).stderr


@pytest.mark.parametrize(("threshold", "expected"), [(0.85, 3), (0.95, 0)])
def test_threshold_selects_heads(run_cli, video_path, threshold, expected):
    result = run_cli("watch", video_path, "--threshold", threshold, "--format", "jsonl")
    assert max(record["heads"] for record in parse_json_lines(result)) == expected


@pytest.mark.parametrize(("arguments", "expected"), [([], 3), (["--hold", 0], 0)])
def test_hold_sets_occupancy_after_everyone_left(run_cli, video_path, arguments, expected):
    result = run_cli("watch", video_path, "--every", 0, *arguments, "--format", "jsonl")
    assert parse_json_lines(result)[-1]["occupancy"] == expected


def test_watcher_matches_watch_with_reused_buffer(door_path):
    images, watcher = make_door_images(), headcount.Watcher(zones=door_path)
    buffer, records = np.empty_like(images[0]), []
    for index, image in enumerate(images):
        buffer[:] = image
        records.append(watcher.process_frame(buffer, index / 10).as_json())
    expected = headcount.watch(images, fps=10, every=0, zones=door_path)
    assert records == [reading.as_json() for reading in expected]
    assert watcher.finish().lines == DOOR_TOTALS


def test_watcher_without_times_uses_increasing_clock():
    watcher = headcount.Watcher()
    first, second = (watcher.process_frame(make_marker_image([(30, 30)])) for _ in range(2))
    assert 0 <= first.time < second.time and second.heads == 1


def test_watcher_reports_missing_frame_as_unknown():
    reading = headcount.Watcher().process_frame(None, 0)
    assert reading.occupancy is None and reading.problem


@pytest.mark.parametrize("time", [5, 4, float("nan"), float("inf"), "6"])
def test_watcher_rejects_time_that_does_not_increase(time):
    watcher, image = headcount.Watcher(), make_marker_image([])
    watcher.process_frame(image, 5)
    with pytest.raises(UsageError, match="time must be a finite number of seconds > 5"):
        watcher.process_frame(image, time)
    assert watcher.process_frame(image, 6).frame == 1
