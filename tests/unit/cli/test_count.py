import csv
import io
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import headcount
from test_support.files import parse_json_lines, read_directory, write_small_images
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.predictors import make_fake_predictor
from test_support.rooms import TWO_ZONES_TOML, make_room_image, write_video


@pytest.fixture(scope="module")
def expected_people():
    return headcount.count(SAMPLE_IMAGE_PATH)


def test_json_line_matches_the_api(run_cli, sample_image, expected_people):
    (record,) = parse_json_lines(run_cli("count", SAMPLE_IMAGE_PATH, "--format", "jsonl"))
    assert record["source"] == str(SAMPLE_IMAGE_PATH)
    assert (record["width"], record["height"]) == sample_image.size
    assert record["count"] == len(record["points"]) == len(record["scores"]) == len(expected_people)
    assert record["count_range"][0] <= record["count"] <= record["count_range"][1]
    assert np.allclose(record["points"], expected_people.points, atol=0.01)


def test_table_shows_the_count(run_cli, expected_people):
    assert f" {len(expected_people)} " in run_cli("count", SAMPLE_IMAGE_PATH).stdout


def test_csv_has_a_row_per_result_or_failure(run_cli, expected_people):
    result = run_cli("count", SAMPLE_IMAGE_PATH, "missing.jpg", "--format", "csv", status=1)
    header, result_row, failure_row = csv.reader(io.StringIO(result.stdout))
    assert ",".join(header) == "source,width,height,count,count_low,count_high,error,warning"
    numbers = [expected_people.width, expected_people.height, len(expected_people)]
    assert result_row[1:] == [*map(str, [*numbers, *expected_people.count_range]), "", ""]
    assert failure_row[:6] == ["missing.jpg", *[""] * 5] and "No such file" in failure_row[6]


def test_points_file_matches_the_json_line(run_cli, tmp_path):
    result = run_cli("count", SAMPLE_IMAGE_PATH, "--format", "jsonl", "--points", "c/points.csv")
    (record,) = parse_json_lines(result)
    rows = list(csv.DictReader((tmp_path / "c/points.csv").read_text("utf-8").splitlines()))
    assert [[float(row["x"]), float(row["y"])] for row in rows] == record["points"]
    assert (tmp_path / "c" / rows[0]["image"]).samefile(SAMPLE_IMAGE_PATH)


def test_overlay_and_maps_mark_every_point(run_cli, tmp_path, expected_people):
    run_cli("count", SAMPLE_IMAGE_PATH, "--overlay", "a/b", "--maps", "maps")
    x, y = expected_people.points.astype(int).T
    overlay = np.array(Image.open(tmp_path / "a/b/crossing.overlay.jpg"))
    assert (overlay[y, x, 0] > 200).all() and (overlay[y, x, 2] < 80).all()
    for name in ("likelihood", "mask", "density"):
        map_image = np.array(Image.open(tmp_path / f"maps/crossing.{name}.png").convert("L"))
        assert map_image.shape == overlay.shape[:2]
        assert map_image[y, x].mean() > 5 * map_image.mean()


def test_bad_inputs_are_reported_and_the_others_counted(run_cli, tmp_path, sample_image):
    (input_directory := tmp_path / "in").mkdir()
    (input_directory / "landscape.jpg").write_bytes(SAMPLE_IMAGE_PATH.read_bytes())
    sample_image.crop((0, 0, 300, 500)).save(input_directory / "portrait.png")
    (input_directory / "partial.jpg").write_bytes(SAMPLE_IMAGE_PATH.read_bytes()[:30_000])
    (input_directory / "notes.txt").write_text("not a photo")
    (tmp_path / "empty").mkdir()
    result = run_cli("count", "in", "empty", "missing.jpg", "--format", "jsonl", status=1)
    records = {record["source"].replace("\\", "/"): record for record in parse_json_lines(result)}
    assert len(records) == 5
    assert records["in/landscape.jpg"]["count"] > records["in/portrait.png"]["count"] > 0
    assert "truncated" in records["in/partial.jpg"]["error"] and "partial.jpg" in result.stderr
    assert "no photos" in records["empty"]["error"]
    assert "No such file" in records["missing.jpg"]["error"]


@pytest.mark.parametrize("path", ["clip.mp4", "."])
def test_video_input_is_referred_to_watch(run_cli, tmp_path, path):
    write_video(tmp_path / "clip.mp4", [make_room_image(1)] * 2)
    message = run_cli("count", path, status=1).stderr
    assert "headcount watch" in message and "damaged" not in message


def test_overlay_and_maps_avoid_the_names_of_other_files(run_cli, tmp_path):
    write_small_images(tmp_path, "a.jpg", "a.overlay.jpg", "a.mask.png")
    original_files = read_directory(tmp_path)
    run_cli("count", "a.jpg", "a.overlay.jpg", "--overlay", ".")
    run_cli("count", "a.jpg", "--maps", ".")
    assert read_directory(tmp_path).items() > original_files.items()
    assert (tmp_path / "a-2.overlay.jpg").exists() and (tmp_path / "a-2.mask.png").exists()


@pytest.mark.parametrize("name", ["a.jpg", "photo", "zones.toml"])
def test_points_file_is_refused_at_an_input_path(run_cli, tmp_path, name):
    write_small_images(tmp_path, "a.jpg", "photo")
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    original_files = read_directory(tmp_path)
    result = run_cli("count", "a.jpg", "photo", "--zones", "zones.toml", "--points", name, status=2)
    assert name in result.stderr
    assert read_directory(tmp_path) == original_files


def test_rerun_skips_the_images_of_the_first_run(run_cli, tmp_path):
    write_small_images(tmp_path, "in/a.jpg")
    arguments = ("count", "in", "--format", "jsonl")
    outputs = ("--overlay", "in", "--maps", "in/maps")
    first_output = run_cli(*arguments, *outputs).stdout
    assert first_output == run_cli(*arguments, *outputs).stdout == run_cli(*arguments).stdout
    assert len(read_directory(tmp_path)) == 5


def test_unedited_overlay_is_replaced_without_a_backup(run_cli, tmp_path):
    for color in ("black", "white"):
        Image.new("RGB", (64, 64), color).save(tmp_path / "a.png")
        run_cli("count", "a.png", "--overlay", "out")
    assert list(read_directory(tmp_path / "out")) == ["a.overlay.jpg"]
    assert np.median(Image.open(tmp_path / "out/a.overlay.jpg")) > 200


def test_edited_overlay_is_kept_and_not_counted(run_cli, tmp_path):
    write_small_images(tmp_path, "a.jpg")
    run_cli("count", ".", "--overlay", ".")
    overlay_path = tmp_path / "a.overlay.jpg"
    Image.open(overlay_path).rotate(180).save(overlay_path)  # Pillow keeps the JPEG comment
    edited_content = overlay_path.read_bytes()
    for _ in range(2):
        result = run_cli("count", ".", "--overlay", ".", "--format", "jsonl")
        assert len(parse_json_lines(result)) == 1
    assert (tmp_path / "a.overlay.previous1.jpg").read_bytes() == edited_content


def test_points_file_is_unchanged_when_nothing_is_counted(run_cli, tmp_path):
    (tmp_path / "points.csv").write_text("earlier")
    run_cli("count", "missing.jpg", "--points", "points.csv", status=1)
    assert read_directory(tmp_path) == {"points.csv": b"earlier"}


def test_image_without_people_has_a_row_without_coordinates(run_cli, tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png")
    run_cli("count", "a.png", "--points", "points.csv", "--overlay", "out", "--maps", "out")
    assert (tmp_path / "points.csv").read_text() == "image,x,y,score\na.png,,,\n"


def test_count_is_printed_when_the_overlay_cannot_be_written(run_cli, tmp_path):
    (tmp_path / "file").touch()
    arguments = ("--overlay", "file/out", "--format", "jsonl")
    result = run_cli("count", SAMPLE_IMAGE_PATH, *arguments, status=1)
    assert "cannot write" in result.stderr and parse_json_lines(result)[0]["count"] > 0


def test_one_thread_counts_all_images_in_the_main_thread(run_cli, tmp_path, monkeypatch):
    load_predictor = Mock(return_value=make_fake_predictor())
    monkeypatch.setattr("headcount.cli.count_run.load_predictor", load_predictor)
    monkeypatch.setattr(ThreadPoolExecutor, "submit", Mock(side_effect=AssertionError))
    write_small_images(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    assert len(parse_json_lines(run_cli("count", ".", "--threads", 1, "--format", "jsonl"))) == 3
    assert {call.args[1] for call in load_predictor.call_args_list} == {1}


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("a.jpg", "--format", "xml"),
        ("a.jpg", "--threads", "0"),
        ("a.jpg", "--model", "video", "--maps", "out"),
    ],
)
def test_usage_error_exits_with_status_2(run_cli, arguments):
    assert "Error" in run_cli("count", *arguments, status=2).stderr


def test_model_that_is_not_onnx_is_refused(run_cli):
    result = run_cli("count", SAMPLE_IMAGE_PATH, "--model", SAMPLE_IMAGE_PATH, status=1)
    assert "not an ONNX model" in result.stderr
