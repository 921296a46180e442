"""Behavior of the command that only a separate process shows."""

import csv
import io
import os
import shutil
import signal
import subprocess
import sys

import pytest

from test_support.files import copy_sample_image, read_directory, write_small_images
from test_support.paths import HEADCOUNT_COMMAND, SAMPLE_IMAGE_PATH

WINDOWS_ENCODING = {"PYTHONIOENCODING": "cp1252"}
UNUSUAL_NAMES = [
    *("지단 é.v2.JPG", "cam.1.jpg", "cam.2.jpg", "cam.2.jpeg", "a/x.jpg", "b/x.jpg"),
    *("=1+1.jpg", "[bold]x.jpg", "a,b.jpg"),
]


def test_unusual_names_stay_distinct_in_csv_and_overlays(run_cli_subprocess, tmp_path):
    write_small_images(tmp_path, *UNUSUAL_NAMES)
    outputs = ("--format", "csv", "--overlay", "out", "--points", "points.csv")
    result = run_cli_subprocess("count", *UNUSUAL_NAMES, *outputs, env=WINDOWS_ENCODING)
    expected_cells = [name.replace("=", "./=") for name in UNUSUAL_NAMES]
    assert [row["source"] for row in csv.DictReader(io.StringIO(result.stdout))] == expected_cells
    rows = csv.DictReader((tmp_path / "points.csv").read_text("utf-8").splitlines())
    assert {row["image"] for row in rows} == set(expected_cells)
    assert len(list((tmp_path / "out").iterdir())) == len(UNUSUAL_NAMES)


def test_unusual_names_stay_intact_in_the_table(run_cli_subprocess, tmp_path):
    write_small_images(tmp_path, *UNUSUAL_NAMES)
    table = run_cli_subprocess("count", *UNUSUAL_NAMES, env=WINDOWS_ENCODING).stdout
    assert all(name in table for name in UNUSUAL_NAMES)


def test_sigterm_leaves_no_temporary_file_and_the_old_points_file(tmp_path):
    copy_sample_image(tmp_path / "in", *(f"{index}.jpg" for index in range(60)))
    (output_directory := tmp_path / "out").mkdir()
    (output_directory / "points.csv").write_text("earlier")
    arguments = [
        "count",
        "in",
        "--points",
        "out/points.csv",
        "--overlay",
        "out",
        "--format",
        "jsonl",
    ]
    with subprocess.Popen(
        [*HEADCOUNT_COMMAND, *arguments], cwd=tmp_path, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    files = read_directory(output_directory)
    assert [name for name in files if not name.endswith(".overlay.jpg")] == ["points.csv"]
    assert files["points.csv"] == b"earlier"
    assert process.returncode == 130


def list_imported_modules(run_cli_subprocess, *arguments):
    report = run_cli_subprocess(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_help_imports_no_numerical_library(run_cli_subprocess):
    modules = list_imported_modules(run_cli_subprocess, "--help")
    assert "typer" in modules and not modules & {"numpy", "numba", "onnxruntime"}


def test_count_imports_no_training_library(run_cli_subprocess):
    modules = list_imported_modules(
        run_cli_subprocess, "count", SAMPLE_IMAGE_PATH, "--overlay", "a"
    )
    assert "onnxruntime" in modules and not modules & {"torch", "onnx"}


@pytest.mark.parametrize("missing_module", ["torch", "timm"])
def test_train_without_its_extra_names_the_extra(run_cli_subprocess, tmp_path, missing_module):
    (tmp_path / f"{missing_module}.py").write_text("raise ModuleNotFoundError")
    result = run_cli_subprocess("train", "x", "--out", "m.onnx", status=1)
    assert "headcount[train]" in result.stderr


def test_shell_completes_options(run_cli_subprocess):
    environment = {
        "_HEADCOUNT_COMPLETE": "complete_bash",
        "COMP_WORDS": "headcount count --ove",
        "COMP_CWORD": "2",
    }
    assert run_cli_subprocess(env=environment).stdout == "--overlay\n"


@pytest.mark.skipif(not shutil.which("strace") or sys.platform != "linux", reason="needs strace")
def test_count_opens_no_socket_and_writes_nothing_to_the_home_directory(tmp_path):
    (home_directory := tmp_path / "home").mkdir()
    strace = ["strace", "-f", "-qq", "-e", "trace=network", "-e", "signal=none", "-o", "calls"]
    environment = {"HOME": str(home_directory), "PATH": "/usr/bin:/bin"}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    subprocess.run(
        [*strace, *HEADCOUNT_COMMAND, "count", SAMPLE_IMAGE_PATH],
        cwd=tmp_path,
        env=environment,
        check=True,
    )
    assert "socket(" not in (tmp_path / "calls").read_text()
    assert not list(home_directory.iterdir())
