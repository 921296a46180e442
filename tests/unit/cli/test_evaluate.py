import json

import pytest
from PIL import Image

from test_support.datasets import (
    BLANK_IMAGE,
    write_files,
    write_nwpu,
    write_shanghaitech,
)


def run_evaluate(run_cli, *arguments):
    return json.loads(run_cli("evaluate", *arguments, "--format", "jsonl").stdout)


def test_predictions_file_against_ground_truth_text(tmp_path, run_cli):
    (tmp_path / "truth.txt").write_text("1 2 10 10 4 8 0 50 50 1 2 0\n2 0\n3 1 9 9 4 8 0\n")
    (tmp_path / "dots.txt").write_text("0002 2 5 5 7 7\n0001 2 10 18 50 53\n0003 1 9 13\n")
    metrics = run_evaluate(run_cli, "truth.txt", "--predictions", "dots.txt")
    expected = {"mae": 2 / 3, "rmse": (4 / 3) ** 0.5, "f1_small": 2 / 8, "f1_large": 4 / 8}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert "game1" not in metrics


def test_predictions_are_matched_by_image_name(tmp_path, run_cli):
    write_shanghaitech(tmp_path / "set", test=[(Image.new("RGB", (64, 64)), [(10, 10)])])
    (tmp_path / "dots.txt").write_text("1 0\nIMG_1 1 60 60")
    output = run_cli("evaluate", "set", "--predictions", "dots.txt", "--format", "csv").stdout
    header, row = output.splitlines()
    metrics = dict(zip(header.split(","), row.split(","), strict=True))
    assert (float(metrics["mae"]), float(metrics["game1"])) == (0, 2)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [("2 0", "no line with the ID 1"), ("1 2 5 5", "line 1: expected"), ("1 0\n1 0", "twice")],
)
def test_invalid_predictions_report_the_cause(tmp_path, run_cli, predictions, message):
    write_files(tmp_path, {"truth.txt": "1 0", "dots.txt": predictions})
    assert message in run_cli("evaluate", "truth.txt", "--predictions", "dots.txt", status=1).stderr


@pytest.mark.parametrize(("true_x", "predicted_x"), [(400, 10), (-400, 10), (10, 400)])
def test_points_far_outside_the_image_are_rejected(tmp_path, run_cli, true_x, predicted_x):
    write_shanghaitech(tmp_path / "set", test=[(BLANK_IMAGE, [(true_x, 10)])])
    (tmp_path / "dots.txt").write_text(f"IMG_1 1 {predicted_x} 10")
    error = run_cli("evaluate", "set", "--predictions", "dots.txt", status=1).stderr
    assert "400, 10), are far outside" in error
    assert "200x100" in error


@pytest.mark.parametrize(("name", "x", "is_logged"), [("set", 205, False), ("part_A", 400, True)])
def test_border_points_and_benchmark_labels_are_evaluated(tmp_path, run_cli, name, x, is_logged):
    write_shanghaitech(tmp_path / name, test=[(BLANK_IMAGE, [(x, 10)])])
    (tmp_path / "dots.txt").write_text("IMG_1 1 199 10")
    result = run_cli("evaluate", name, "--predictions", "dots.txt", "--format", "jsonl")
    assert json.loads(result.stdout)["mae"] == 0
    assert ("far outside" in result.stderr) == is_logged


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["truth.txt"], 1, "without images"),
        (["x", "--model", "a", "--predictions", "b"], 2, "not both"),
        (["nwpu", "--split", "test"], 1, "withheld"),
        (["nwpu", "--split", "test", "--submission", "nwpu/test.txt"], 2, "not a submission"),
        (["truth.txt", "--video", "a.mp4"], 2, "expect a tally"),
        (["times.csv"], 2, "time,count with --video"),
        (["times.csv", "--video", "missing.mp4"], 1, "existing recording, got missing.mp4"),
        (["times.csv", "--still"], 2, "is a tally"),
    ],
)
def test_invalid_arguments_report_the_cause(tmp_path, run_cli, arguments, status, message):
    write_files(tmp_path, {"truth.txt": "1 0", "times.csv": "time,count\n0,1"})
    write_nwpu(tmp_path / "nwpu")
    assert message in run_cli("evaluate", *arguments, status=status).stderr
