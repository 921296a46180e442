"""`count --merge` and `headcount.count_merged` on files, with a detector in place of the model."""

import csv
import hashlib
import io
import json
import os

import numpy as np
import pytest
from PIL import Image
from rich.console import Console

import headcount
from headcount.inference.predictor import Predictor
from test_support.files import parse_json_lines
from test_support.videos import encode_video
from test_support.views import detect_discs, make_scene

SCENE, POINTS = make_scene((480, 180))
GROUND_TOML = """
points = [[0, 0], [1, 0], [1, 1], [0, 1]]
distances_m = [16, 6]
"""


@pytest.fixture(autouse=True)
def photo_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(Predictor, "count_people", lambda self, image, *_: detect_discs(image))
    (tmp_path / "rally").mkdir()
    Image.fromarray(SCENE[:, :300]).save(tmp_path / "rally/left.png")
    Image.fromarray(SCENE[:, 180:]).save(tmp_path / "rally/right.png")
    Image.fromarray(make_scene((200, 180), seed=1)[0]).save(tmp_path / "other.png")
    return tmp_path / "rally"


def write_pan(path):
    frames = [SCENE[:, left : left + 300] for left in range(0, 181, 12)]
    return encode_video(path, frames, options={"crf": "12", "movflags": "faststart"})


def test_last_json_line_has_the_total(run_cli):
    *views, total = parse_json_lines(run_cli("count", "rally", "--merge", "--format", "jsonl"))
    assert [view["source"] for view in views] == ["rally/left.png", "rally/right.png"]
    assert total["count"] == len(total["points"]) == len(POINTS) < sum(v["count"] for v in views)
    assert sum(view["count"] for view in total["views"]) == total["count"]


def test_table_and_csv_end_with_the_total(run_cli):
    table = run_cli("count", "rally", "--merge").stdout
    assert table.splitlines()[-1].split()[:3] == ["(merged", "total)", str(len(POINTS))]
    output = run_cli("count", "rally", "--merge", "--format", "csv").stdout
    assert [*csv.DictReader(io.StringIO(output))][-1]["count"] == str(len(POINTS))


def test_plain_sum_says_that_it_counts_overlaps_twice(run_cli):
    assert "counts overlaps twice" in run_cli("count", "rally").stderr
    assert "twice" not in run_cli("count", "rally/left.png").stderr


def test_video_file_is_merged(run_cli, tmp_path):
    write_pan(tmp_path / "pan.mp4")
    *_, total = parse_json_lines(run_cli("count", "pan.mp4", "--merge", "--format", "jsonl"))
    assert total["count"] == len(POINTS)
    assert total["views"][0]["source"] == "pan.mp4#t=0.00"


def test_truncated_video_is_merged_as_far_as_it_goes_and_fails(run_cli, tmp_path):
    path = write_pan(tmp_path / "pan.mp4")
    os.truncate(path, path.stat().st_size * 9 // 10)
    result = run_cli("count", path, "--merge", "--format", "jsonl", "--record", "r.html", status=1)
    assert "truncated" in result.stderr and parse_json_lines(result)[-1]["count"] > 0
    assert hashlib.sha256(path.read_bytes()).hexdigest() in (tmp_path / "r.html").read_text("utf-8")


def test_unaligned_and_missing_photos_are_named_and_fail_the_command(run_cli, tmp_path):
    arguments = "rally", "other.png", "missing.jpg", "--format", "jsonl", "--record", "r.html"
    result = run_cli("count", "--merge", *arguments, status=1)
    total = parse_json_lines(result)[-1]
    assert total["count"] == len(POINTS)
    assert (total["unaligned"], total["unreadable"]) == (["other.png"], ["missing.jpg"])
    assert "other.png: not in the total" in result.stderr
    assert "Excluded: other.png" in (tmp_path / "r.html").read_text("utf-8")


def test_photos_without_overlap_have_no_total(run_cli):
    result = run_cli("count", "rally/left.png", "other.png", "--merge", "--format=jsonl", status=1)
    assert "count" not in json.loads(result.stdout)
    assert "rally/left.png, other.png" in result.stderr


def test_overlay_is_the_mosaic_with_its_seam(run_cli, tmp_path):
    run_cli("count", "rally", "--merge", "--overlay", "out")
    overlay = np.asarray(Image.open(tmp_path / "out/merged.overlay.jpg")).astype(int)
    assert np.allclose(overlay.shape, SCENE.shape, atol=1)
    is_magenta = overlay[..., 2] - overlay[..., 1] > 60
    assert is_magenta[20:-20, 210:270].any(axis=1).mean() > 0.7
    assert not is_magenta[20:-20, 20:200].any()


def test_points_file_has_each_person_once(run_cli, tmp_path):
    run_cli("count", "rally", "--merge", "--points", "points.csv")
    rows = list(csv.DictReader((tmp_path / "points.csv").read_text("utf-8").splitlines()))
    assert len(rows) == len(POINTS)
    assert {row["image"] for row in rows} == {"rally/left.png", "rally/right.png"}


def test_ground_points_apply_to_the_mosaic(run_cli, tmp_path):
    (tmp_path / "ground.toml").write_text(GROUND_TOML + "head_height_m = 0")
    result = run_cli("count", "rally", "--merge", "--ground", "ground.toml", "--format", "jsonl")
    density = parse_json_lines(result)[-1]["density"]
    assert density["mean_per_m2"] == pytest.approx(len(POINTS) / 96, abs=0.01)


def test_unusable_ground_points_still_give_the_total(run_cli, tmp_path):
    (tmp_path / "ground.toml").write_text(GROUND_TOML)
    result = run_cli("count", "rally", "--merge", "--ground", "ground.toml", status=1)
    assert "camera_height_m" in result.stderr and f"once: {len(POINTS)}" in result.stderr


def test_terminal_shows_a_progress_bar(run_cli, monkeypatch):
    terminal = Console(file=io.StringIO(), force_terminal=True, force_interactive=True)
    monkeypatch.setattr("headcount.cli.console.stderr_console", terminal)
    run_cli("count", "rally", "--merge")
    assert "Reading" in terminal.file.getvalue() and "Counting" in terminal.file.getvalue()


def test_pipe_is_refused(run_cli, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "must be a regular file" in run_cli("count", "pipe", "--merge", status=2).stderr


def test_api_takes_paths_and_images_and_logs_what_it_leaves_out(photo_directory, caplog):
    sources = [photo_directory / "left.png", SCENE[:, 180:], Image.new("RGB", (50, 50))]
    merged_count = headcount.count_merged(sources)
    assert (len(merged_count), merged_count.unaligned) == (len(POINTS), ["sources[2]"])
    assert "sources[2]: not in the total" in caplog.text
    assert len(headcount.count_merged(photo_directory)) == len(POINTS)
