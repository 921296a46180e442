"""An image outside its model's range has a warning in every output, and no count range."""

import csv
import json

import numpy as np
import pytest

import headcount
from test_support.crowds import make_crowd_strip, make_dense_crowd
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import TWO_ZONES_TOML, make_room_image, write_video


@pytest.fixture
def dense_image_path(tmp_path, sample_image):
    image = sample_image.resize((320, 260))
    image.paste(make_dense_crowd(160, 4), (60, 40))
    image.save(tmp_path / "dense.png")
    return tmp_path / "dense.png"


@pytest.fixture
def crowd_video_path(tmp_path):
    crowd = np.tile(make_crowd_strip(reduction=3), (7, 3, 1))
    return write_video(tmp_path / "a.mp4", [make_room_image(), crowd, crowd], rate=1)


def test_tiny_heads_give_warning_and_no_count_range(tmp_path, dense_image_path):
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    people = headcount.count(dense_image_path, zones=tmp_path / "zones.toml")
    assert people.count_range is None and "too small" in people.warning in repr(people)
    assert json.loads(json.dumps(people.as_json()))["count_range"] is None


def test_table_marks_dense_image(run_cli, dense_image_path):
    result = run_cli("count", "dense.png", SAMPLE_IMAGE_PATH)
    assert result.stdout.count("too dense") == 1 and "(1 too dense)" in result.stderr
    assert f"dense.png: {headcount.count(dense_image_path).warning}" in result.stderr


def test_csv_has_warning_instead_of_count_range(run_cli, dense_image_path):
    result = run_cli("count", "dense.png", SAMPLE_IMAGE_PATH, "--format", "csv")
    dense_row, normal_row = csv.DictReader(result.stdout.splitlines())
    assert (dense_row["count_low"], dense_row["count_high"]) == ("", "")
    assert dense_row["warning"] == headcount.count(dense_image_path).warning
    assert normal_row["count_low"] and not normal_row["warning"]


@pytest.mark.parametrize("model", ["photo", "video"])
def test_ordinary_image_has_no_warning(model):
    people = headcount.count(SAMPLE_IMAGE_PATH, model)
    assert people.warning is None and people.count_range and "warning" not in people.as_json()


def test_watch_recommends_photo_model_once_for_crowd(run_cli, crowd_video_path):
    result = run_cli("watch", crowd_video_path, "--format", "jsonl")
    warnings = [json.loads(line)["warning"] for line in result.stdout.splitlines()]
    assert warnings[0] is None and warnings[1] == warnings[2] and "`photo`" in warnings[1]
    assert result.stderr.count(warnings[1]) == 1


def test_photo_model_watches_same_crowd_without_warning(crowd_video_path):
    assert not any(reading.warning for reading in headcount.watch(crowd_video_path, "photo"))
