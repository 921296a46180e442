import os

import pytest

from headcount.core import cpu
from headcount.errors import UsageError

UNIT = "system.slice/headcount.service"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        (f"0::/{UNIT}", {f"{UNIT}/cpu.max": "20000 100000"}, 1),
        (
            f"0::/{UNIT}",
            {f"{UNIT}/cpu.max": "max 100000", "system.slice/cpu.max": "300000 100000"},
            3,
        ),
        (
            "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_core_count_is_minimum_of_affinity_mask_and_quotas(
    tmp_path, monkeypatch, membership, files, expected
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    monkeypatch.setattr(cpu, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cpu, "CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu.count_usable_cores() == expected


@pytest.mark.parametrize("threads", [None, 10_000])
def test_thread_count_never_exceeds_usable_cores(threads):
    assert cpu.apply_thread_limit(threads) == cpu.count_usable_cores()


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_invalid_thread_count_is_rejected(threads):
    with pytest.raises(UsageError, match=f"threads must be an integer >= 1, got {threads!r}"):
        cpu.apply_thread_limit(threads)
