"""Batch runs on a real two-node Ray cluster and an S3 server, all on loopback."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import ray
from moto.server import ThreadedMotoServer
from pyarrow import fs
from ray.cluster_utils import Cluster

import headcount
from headcount import batch
from headcount.batch import Outcome, runner
from headcount.batch.ray_internals import restrict_ray_to_loopback
from headcount.batch.storage import Storage
from headcount.batch.tasks import CountTask
from headcount.errors import ArchiveError
from headcount.media.image.writer import save_image
from test_support.batch import read_rows, read_source_names, write_room_images
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import TWO_ZONES_TOML, make_room_image, write_video


@pytest.fixture(scope="module", autouse=True)
def cluster():
    """The head node has no CPUs, so all work runs on the node that a test may kill."""
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with restrict_ray_to_loopback(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        head_node_args = {"num_cpus": 0, "_system_config": {"health_check_period_ms": 500}}
        ray_cluster = Cluster(initialize_head=True, connect=True, head_node_args=head_node_args)
        ray_cluster.add_node(num_cpus=1)
        yield ray_cluster
        ray.shutdown()
        ray_cluster.shutdown()


@pytest.fixture(scope="module")
def s3_filesystem(cluster):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        filesystem = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
        filesystem.create_dir("site")
        yield filesystem
    server.stop()


def upload_files(filesystem, prefix, content_by_name):
    for name, content in content_by_name.items():
        with filesystem.open_output_stream(f"{prefix}/{name}") as file:
            file.write(content)


def has_fields(row, expected_fields):
    return all(row[name] == value for name, value in expected_fields.items() if name != "clock")


def test_killed_node_loses_and_duplicates_no_rows(cluster, tmp_path):
    input_directory, killed_nodes = write_room_images(tmp_path / "photos", 24), []

    def kill_node_once(completed_count, total_count):
        if 0 < completed_count < total_count and not killed_nodes:
            killed_nodes.append(next(iter(cluster.worker_nodes)))
            cluster.remove_node(killed_nodes[0], allow_graceful=False)
            cluster.add_node(num_cpus=1)

    outcome = batch.count(input_directory, tmp_path / "out", on_progress=kill_node_once)
    assert killed_nodes and outcome == Outcome(24, 0, 0)
    rows = read_rows(tmp_path / "out")
    assert [row["source"] for row in rows] == sorted(map(str, input_directory.iterdir()))
    assert all(has_fields(row, headcount.count(row["source"]).as_json()) for row in rows)
    assert sum(row["count"] for row in rows) > 20


def test_rerun_reads_only_new_changed_and_unreachable_files(tmp_path):
    input_directory, output_directory = write_room_images(tmp_path / "photos", 10), tmp_path / "out"
    (input_directory / "cut.jpg").write_bytes(SAMPLE_IMAGE_PATH.read_bytes()[:3000])
    (input_directory / "link.jpg").symlink_to(tmp_path / "target.jpg")
    shutil.copy(input_directory / "1.jpg", input_directory / os.fsdecode(b"caf\xe9.jpg"))
    assert batch.count(input_directory, output_directory) == Outcome(13, 0, 2)
    errors = [row["error"] for row in read_rows(output_directory) if row["error"]]
    assert "cut.jpg: damaged" in errors[0] and "link.jpg: no such file" in errors[1]

    for name in ("cut.jpg", "0.jpg", "new.jpg", "../target.jpg"):
        shutil.copy(input_directory / "3.jpg", input_directory / name)
    assert batch.count(input_directory, output_directory) == Outcome(4, 10, 0)
    rows = read_rows(output_directory)
    counts = {Path(row["source"]).name: row["count"] for row in rows}
    assert len(rows) == len(counts) == 14
    assert counts["0.jpg"] == counts["cut.jpg"] == counts["link.jpg"] == counts["3.jpg"] > 0


def test_renamed_image_has_one_row(tmp_path):
    input_directory = write_room_images(tmp_path / "photos", 2)
    batch.count(input_directory, tmp_path / "out")
    (input_directory / "1.jpg").rename(input_directory / "renamed.jpg")
    assert batch.count(input_directory, tmp_path / "out") == Outcome(1, 1, 0)
    assert read_source_names(tmp_path / "out") == ["0.jpg", "renamed.jpg"]


@dataclass(frozen=True)
class CrashingTask(CountTask):
    def predict_rows(self, predictor, path):
        if path.name == "0.jpg":
            os._exit(1)
        yield {"count": 1}


def test_file_that_crashes_workers_fails_only_its_own_row(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CountTask", CrashingTask)
    assert batch.count(write_room_images(tmp_path / "a", 9), tmp_path / "out") == Outcome(9, 0, 1)
    failed_row, *other_rows = read_rows(tmp_path / "out")
    assert "crashed" in failed_row["error"] and [row["count"] for row in other_rows] == [1] * 8


def test_more_threads_than_any_node_has_are_refused(tmp_path):
    with pytest.raises(ArchiveError, match=r"threads must be at most 1, .* got 2"):
        batch.count(SAMPLE_IMAGE_PATH, tmp_path / "out", threads=2)


def test_watch_reads_from_and_writes_to_s3(s3_filesystem, tmp_path):
    frames = [make_room_image(1)] * 6 + [make_room_image(3)] * 6
    video_path = write_video(tmp_path / "a.mp4", frames)
    files = {"day 1/é.mp4": video_path.read_bytes(), "bad.mkv": b"no", "a.txt": b"", "._a.mp4": b""}
    upload_files(s3_filesystem, "site/clips", files)
    (zones_path := tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    for expected in (Outcome(2, 0, 1), Outcome(0, 2, 1)):
        outcome = batch.watch("s3://site/clips/", "s3://site/out", every=0.3, zones=zones_path)
        assert outcome == expected
    error_row, *rows = read_rows("site/out", s3_filesystem)
    assert error_row["error"].startswith("s3://site/clips/bad.mkv: not a video")
    readings = headcount.watch(video_path, every=0.3, zones=zones_path)
    for row, reading in zip(rows, readings, strict=True):
        assert has_fields(row, reading.as_json())
    assert (rows[-1]["source"], rows[-1]["heads"]) == ("s3://site/clips/day 1/é.mp4", 3)


def test_rows_of_a_deleted_s3_object_move_to_the_removed_directory(s3_filesystem):
    upload_files(s3_filesystem, "site/deletion", {"a.jpg": b"no", "sub/b.jpg": b"no"})
    batch.count("s3://site/deletion", "s3://site/counts")
    s3_filesystem.delete_file("site/deletion/sub/b.jpg")
    assert batch.count("s3://site/deletion", "s3://site/counts") == Outcome(0, 1, 1)
    (row,) = read_rows("site/counts", s3_filesystem)
    (removed_row,) = read_rows("site/counts/_removed", s3_filesystem)
    assert row["source"].endswith("/a.jpg") and removed_row["source"].endswith("/b.jpg")


def test_missing_s3_prefix_is_an_error(s3_filesystem, tmp_path):
    with pytest.raises(ArchiveError, match="no such file"):
        batch.watch("s3://site/missing", tmp_path / "out")


def test_s3_listing_skips_generated_overlays(s3_filesystem, tmp_path):
    save_image(make_room_image(1), overlay_path := tmp_path / "a.jpg")
    files = {"generated.overlay.jpg": overlay_path, "user.overlay.jpg": SAMPLE_IMAGE_PATH}
    upload_files(s3_filesystem, "site/photos", {name: files[name].read_bytes() for name in files})
    input_files = Storage(["s3://site"]).list_files("s3://site/photos", {".jpg"})
    assert [file.source for file in input_files] == ["s3://site/photos/user.overlay.jpg"]
