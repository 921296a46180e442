"""The Ray cluster that the command starts itself."""

import os
import re
import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest
import ray

from headcount.batch.ray_internals import restrict_ray_to_loopback
from test_support.batch import read_rows, write_room_images
from test_support.paths import HEADCOUNT_COMMAND, SAMPLE_IMAGE_PATH

STARTUP_TIMEOUT_MESSAGE = "The current node timed out during startup."


@pytest.fixture
def failing_ray_init(monkeypatch):
    """Ray's timeout is a fixed 30 s, so the exception that it then raises is injected."""
    monkeypatch.setattr(ray, "init", Mock(side_effect=Exception(STARTUP_TIMEOUT_MESSAGE)))
    return ray.init


def test_startup_timeout_is_an_error_message(run_cli, failing_ray_init):
    result = run_cli("batch", "count", SAMPLE_IMAGE_PATH, "--out", "out", status=1)
    assert result.stderr == f"Error: cannot start Ray: {STARTUP_TIMEOUT_MESSAGE}\n"


def test_cluster_has_a_cpu_per_worker_thread(run_cli, failing_ray_init):
    arguments = ("--out", "out", "--workers", 3, "--threads", 2)
    run_cli("batch", "count", SAMPLE_IMAGE_PATH, *arguments, status=1)
    assert failing_ray_init.call_args.kwargs["num_cpus"] == 6


@pytest.mark.skipif(sys.platform != "linux", reason="needs sched_setaffinity")
def test_cluster_size_follows_the_cpu_affinity(run_cli, failing_ray_init):
    original_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_cores)})
    try:
        run_cli("batch", "count", SAMPLE_IMAGE_PATH, "--out", "out", status=1)
    finally:
        os.sched_setaffinity(0, original_cores)
    assert failing_ray_init.call_args.kwargs["num_cpus"] == 1


def test_private_api_patch_selects_the_loopback_address():
    with restrict_ray_to_loopback():
        assert ray.util.get_node_ip_address() == "127.0.0.1"


@pytest.mark.skipif(not shutil.which("strace") or sys.platform != "linux", reason="needs strace")
def test_local_cluster_connects_only_to_loopback(tmp_path):
    write_room_images(tmp_path / "photos", 2)
    calls = "trace=connect,sendto,sendmsg,sendmmsg,bind"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-e", "signal=none", "-o", "log"]
    environment = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}
    result = subprocess.run(
        [*strace, *HEADCOUNT_COMMAND, "batch", "count", "photos", "--out", "out", "--workers", "1"],
        cwd=tmp_path,
        env=environment | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    # The first line is Ray's notice of its new token.
    assert result.stderr.splitlines()[1:-1] == ["Files read: 2; done before: 0"]
    assert len(read_rows(tmp_path / "out")) == 2
    log = (tmp_path / "log").read_text(errors="replace")
    hosts = re.findall(r' (?:connect|send\w+)\(.*?inet_(?:addr\(|pton\(AF_INET6, )"(.*?)"', log)
    assert hosts and {host.removeprefix("::ffff:") for host in hosts} <= {"127.0.0.1", "::1"}
