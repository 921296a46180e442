"""Repeated runs into one result directory. Parts are written in this process, without Ray."""

import os
import shutil
from contextlib import nullcontext

import pytest

from headcount import batch
from headcount.batch import Outcome, runner
from headcount.batch.result_store import escape_surrogates
from headcount.errors import ArchiveError, OutputError, UsageError
from test_support.batch import read_rows, read_source_names
from test_support.files import read_directory
from test_support.rooms import TWO_ZONES_TOML

ALL_NAMES = ["a.jpg", "b.jpg", "c.jpg"]


def write_one_part(pool, input_files, max_part_size):
    rows = [
        {"source": escape_surrogates(file.source), "version": file.version, "count": 7}
        for file in input_files
    ]
    pool.result_store.write_part(input_files, rows)
    yield len(rows)


@pytest.fixture(autouse=True)
def replace_ray(monkeypatch):
    monkeypatch.setattr(runner, "connect_to_ray", nullcontext)
    monkeypatch.setattr(runner.ray, "put", lambda model_bytes: None)
    monkeypatch.setattr(runner.WorkerPool, "check_workers", lambda pool: None)
    monkeypatch.setattr(runner.WorkerPool, "process_files", write_one_part)


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def input_directory(tmp_path, output_directory):
    """`a.jpg`, `b.jpg` and `sub/c.jpg`, already counted."""
    directory = tmp_path / "photos"
    (directory / "sub").mkdir(parents=True)
    for index, name in enumerate(["a.jpg", "b.jpg", "sub/c.jpg"]):
        (directory / name).write_bytes(bytes(index))
    batch.count(directory, output_directory)
    for part_path in output_directory.glob("part-*"):  # later edits are then strictly newer
        os.utime(part_path, (part_path.stat().st_mtime - 10,) * 2)
    return directory


@pytest.mark.parametrize("path", ["b.jpg", "sub/c.jpg"])
def test_rows_of_a_deleted_file_move_to_removed(input_directory, output_directory, path):
    original_rows = read_rows(output_directory)
    (input_directory / path).unlink()
    assert batch.count(input_directory, output_directory) == Outcome(0, 2, 0)
    (removed_row,) = read_rows(output_directory / "_removed")
    assert removed_row["source"] == str(input_directory / path) and removed_row in original_rows
    assert read_rows(output_directory) == [row for row in original_rows if row != removed_row]


def test_renamed_subdirectory_has_one_row_per_file(input_directory, output_directory):
    (input_directory / "sub").rename(input_directory / "x")
    batch.count(input_directory, output_directory)
    assert read_source_names(output_directory) == ALL_NAMES
    assert read_rows(output_directory)[-1]["source"] == str(input_directory / "x/c.jpg")


def test_renamed_file_of_a_shell_pattern_has_one_row(input_directory, output_directory):
    (input_directory / "b.jpg").rename(input_directory / "d.jpg")
    batch.count(list(input_directory.glob("*.jpg")), output_directory)
    assert read_source_names(output_directory) == ["a.jpg", "d.jpg", "c.jpg"]


def test_restored_file_is_read_again(input_directory, output_directory, tmp_path):
    (input_directory / "b.jpg").rename(tmp_path / "b.jpg")
    batch.count(input_directory, output_directory)
    (tmp_path / "b.jpg").rename(input_directory / "b.jpg")
    assert batch.count(input_directory, output_directory) == Outcome(1, 2, 0)
    assert read_source_names(output_directory) == ALL_NAMES


def test_run_on_other_sources_keeps_all_rows(input_directory, output_directory, tmp_path):
    input_directory.rename(other_directory := tmp_path / "photos2")
    batch.count(other_directory, output_directory)
    assert read_source_names(output_directory) == ALL_NAMES * 2


@pytest.mark.parametrize("path", ["a.jpg", "sub"])
def test_run_on_a_subset_keeps_all_rows(input_directory, output_directory, path):
    (input_directory / "b.jpg").unlink()
    assert batch.count(input_directory / path, output_directory) == Outcome(0, 1, 0)
    assert read_source_names(output_directory) == ALL_NAMES


def test_explicitly_named_hidden_file_keeps_its_row(input_directory, output_directory):
    (input_directory / ".d.jpg").touch()
    batch.count(input_directory / ".d.jpg", output_directory)
    batch.count(input_directory, output_directory)
    assert read_source_names(output_directory) == [".d.jpg", *ALL_NAMES]


@pytest.mark.parametrize("path", ["b.jpg", "sub"])
def test_dangling_link_keeps_its_rows(input_directory, output_directory, tmp_path, path):
    (input_directory / path).rename(tmp_path / "moved")
    (input_directory / path).symlink_to(tmp_path / "unmounted")
    assert batch.count(input_directory, output_directory).read == 0
    assert read_source_names(output_directory) == ALL_NAMES


def test_unused_mount_point_keeps_its_rows(input_directory, output_directory):
    (input_directory / "sub/c.jpg").unlink()
    os.utime(input_directory / "sub", (0, 0))
    batch.count(input_directory, output_directory)
    assert read_source_names(output_directory) == ALL_NAMES


def deny_listing(monkeypatch, directory):
    """File modes do not restrict root, so the error is injected."""
    scandir = os.scandir

    def scandir_with_error(path):
        if str(path) == str(directory):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_with_error)


def test_unreadable_directory_keeps_its_rows(input_directory, output_directory, monkeypatch):
    deny_listing(monkeypatch, input_directory / "sub")
    batch.count(input_directory, output_directory)
    assert read_source_names(output_directory) == ["a.jpg", "b.jpg", "sub", "c.jpg"]


def test_directory_error_row_is_removed_once_it_is_readable(input_directory, output_directory):
    with pytest.MonkeyPatch.context() as patch:
        deny_listing(patch, input_directory / "sub")
        batch.count(input_directory, output_directory)
    assert batch.count(input_directory, output_directory) == Outcome(0, 3, 0)
    assert read_source_names(output_directory) == ALL_NAMES


@pytest.mark.parametrize("is_empty", [False, True])
def test_missing_or_empty_source_changes_nothing(input_directory, output_directory, is_empty):
    original_files = read_directory(output_directory)
    shutil.rmtree(input_directory)
    if is_empty:
        input_directory.mkdir()
    with pytest.raises(ArchiveError, match="no photos" if is_empty else "no such file"):
        batch.count(input_directory, output_directory)
    assert read_directory(output_directory) == original_files


def test_duplicate_rows_are_replaced(input_directory, output_directory):
    shutil.copy(next(output_directory.glob("part-*")), output_directory / "part-copy.parquet")
    assert batch.count(input_directory, output_directory) == Outcome(3, 0, 0)
    assert read_source_names(output_directory) == ALL_NAMES


def test_concurrent_run_is_refused(input_directory, output_directory):
    def start_second_run(completed_count, total_count):
        batch.count(input_directory, output_directory)

    (input_directory / "d.jpg").touch()
    with pytest.raises(OutputError, match="locked by another batch run"):
        batch.count(input_directory, output_directory, on_progress=start_second_run)


def test_interrupted_run_leaves_no_temporary_file(input_directory, output_directory, monkeypatch):
    def write_interrupted_part(pool, input_files, max_part_size):
        def generate_rows():
            yield {"count": 1}
            raise KeyboardInterrupt

        pool.result_store.record_attempt(input_files, 1)
        pool.result_store.write_part(input_files, generate_rows())

    original_files = read_directory(output_directory)
    (input_directory / "d.jpg").touch()
    monkeypatch.setattr(runner.WorkerPool, "process_files", write_interrupted_part)
    with pytest.raises(KeyboardInterrupt):
        batch.count(input_directory, output_directory)
    assert read_directory(output_directory) == original_files


def test_results_of_another_model_are_refused(input_directory, output_directory):
    with pytest.raises(UsageError, match="different settings: model"):
        batch.count(input_directory, output_directory, "video")


def test_results_with_other_zones_are_refused(input_directory, output_directory, tmp_path):
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    with pytest.raises(UsageError, match="different settings: zones"):
        batch.count(input_directory, output_directory, zones=tmp_path / "zones.toml")


def test_directory_with_other_files_is_refused(input_directory):
    with pytest.raises(UsageError, match="holds other files"):
        batch.count(input_directory, input_directory)


def test_damaged_part_is_named(input_directory, output_directory):
    next(output_directory.glob("part-*")).write_bytes(b"PAR1")
    with pytest.raises(OutputError, match=r"parquet is damaged; delete it"):
        batch.count(input_directory, output_directory)


@pytest.mark.parametrize(
    ("source", "status", "expected_text"),
    [("s3://key:secret@bucket/a", 2, "AWS_"), ("ftp://a/b", 2, "s3://"), (".", 1, "no photos")],
)
def test_invalid_source_is_refused(run_cli, source, status, expected_text):
    message = run_cli("batch", "count", source, "--out", "out", status=status).stderr
    assert expected_text in message and "secret" not in message
