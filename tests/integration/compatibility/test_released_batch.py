"""`batch` resumes in result directories of version 0.1.0."""

import os
import shutil
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from headcount import batch
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

BATCH_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "batch"
MODEL_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "models"
INPUT_MODIFICATION_TIME = 1_700_000_000  # as stored in the `version` column


def restore_run(command, input_paths, directory):
    """Recreate a run in `directory`, and return its input and output directories.

    `input_paths` maps each input's name to the file to copy. Results hold absolute paths, so the
    `source` column is rewritten.
    """
    input_directory, output_directory = directory / "inputs", directory / "results"
    input_directory.mkdir()
    for name, path in input_paths.items():
        os.utime(shutil.copy(path, input_directory / name), (INPUT_MODIFICATION_TIME,) * 2)
    shutil.copytree(BATCH_DIRECTORY / command, output_directory)
    for part_path in output_directory.glob("part-*"):
        table = parquet.read_table(part_path)
        sources = [str(input_directory / Path(path).name) for path in table["source"].to_pylist()]
        parquet.write_table(table.set_column(0, "source", pa.array(sources)), part_path)
    return input_directory, output_directory


def test_interrupted_count_reads_only_the_pending_image(tmp_path, run_cli_subprocess):
    input_paths = dict.fromkeys(["a.png", "b.png", "c.png"], MODEL_DIRECTORY / "blobs.png")
    input_directory, output_directory = restore_run("count", input_paths, tmp_path)
    (part_path,) = output_directory.glob("part-*")
    stored_part = part_path.read_bytes()
    run_cli_subprocess(
        *("batch", "count", input_directory, "--out", output_directory, "--workers", 1),
        *("--model", MODEL_DIRECTORY / "format4-persistence.onnx"),
        *("--zones", BATCH_DIRECTORY / "zones.toml"),
    )
    rows = parquet.read_table(output_directory).sort_by("source").to_pylist()
    assert [Path(row["source"]).name for row in rows] == list(input_paths)
    assert rows[2] | {"source": None} == rows[0] | {"source": None}
    assert part_path.read_bytes() == stored_part


def test_finished_watch_reads_nothing(tmp_path):
    input_paths = {"clip.mp4": BATCH_DIRECTORY / "clip.mp4"}
    outcome = batch.watch(
        *restore_run("watch", input_paths, tmp_path),
        model=MODEL_DIRECTORY / "format2-boxes.onnx",
        zones=BATCH_DIRECTORY / "zones.toml",
        every=1.0,
        dark_is_empty=True,
    )
    assert (outcome.read, outcome.skipped, outcome.failed) == (0, 1, 0)
