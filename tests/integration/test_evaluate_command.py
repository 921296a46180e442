import json

import numpy as np
import pytest

import headcount
from test_support.datasets import (
    BLANK_IMAGE,
    read_samples,
    write_files,
    write_nwpu,
    write_shanghaitech,
)
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import make_room_image, write_video


@pytest.fixture(scope="module")
def sample_points():
    return headcount.count(SAMPLE_IMAGE_PATH).points


def run_evaluate(run_cli, *arguments):
    return json.loads(run_cli("evaluate", *arguments, "--format", "jsonl").stdout)


def test_model_is_evaluated_on_the_points_of_count(tmp_path, run_cli, sample_points):
    write_shanghaitech(tmp_path / "set", test=[(BLANK_IMAGE, sample_points)])
    write_files(tmp_path, {"set/test_data/images/IMG_1.jpg": SAMPLE_IMAGE_PATH.read_bytes()})
    metrics = run_evaluate(run_cli, "set")
    assert (metrics["mae"], metrics["game3"], metrics["f1_small"]) == (0, 0, 1)
    assert "f1_large" in run_cli("evaluate", "set").stdout


def test_submission_has_a_line_per_test_image(tmp_path, run_cli, sample_points):
    write_files(
        write_nwpu(tmp_path / "nwpu"), {"images_part5/3611.jpg": SAMPLE_IMAGE_PATH.read_bytes()}
    )
    run_cli("evaluate", "nwpu", "--split", "test", "--submission", "dots.txt")
    empty_line, crowd_line = (tmp_path / "dots.txt").read_text().splitlines()
    assert empty_line == "3610 0"
    expected = [3611, len(sample_points), *sample_points.astype(int).flat]
    assert [int(field) for field in crowd_line.split(" ")] == expected


@pytest.mark.parametrize("name", ["dots.csv", "dots.xml", "dots.json"])
def test_points_of_count_are_read_back_as_labels(tmp_path, run_cli, sample_points, name):
    write_files(tmp_path, {"in/a.jpg": SAMPLE_IMAGE_PATH.read_bytes()})
    run_cli("count", "in", "--points", name)
    text = (tmp_path / name).read_text("utf-8").replace('"predictions"', '"annotations"')
    (sample,) = read_samples(write_files(tmp_path, {name: text}) / name)
    assert np.allclose(sample.points, sample_points, atol=0.01)


def test_image_tally_is_compared_with_count(tmp_path, run_cli, sample_points):
    tally = f"Image;Count\r\na.jpg;{len(sample_points) + 4}\r\nempty.png;0\r\n"
    files = {"a.jpg": SAMPLE_IMAGE_PATH.read_bytes(), "empty.png": BLANK_IMAGE, "tally.csv": tally}
    metrics = run_evaluate(run_cli, write_files(tmp_path, files) / "tally.csv")
    assert (metrics["mae"], metrics["bias"], metrics["within_one"]) == (2, -2, 0.5)


def test_video_tally_is_compared_with_the_occupancy_of_watch(tmp_path, run_cli):
    video_path = write_video(tmp_path / "room.mp4", [make_room_image()] * 5, 2)
    occupancies = {reading.time: reading.occupancy for reading in headcount.watch(video_path)}
    write_files(
        tmp_path, {"tally.csv": f"time,count\n0:02,{occupancies[2] + 3}\n1,{occupancies[1]}"}
    )
    metrics = run_evaluate(run_cli, "tally.csv", "--video", "room.mp4")
    assert (metrics["pictures"], metrics["bias"], metrics["unknown"]) == (2, -1.5, 0)
