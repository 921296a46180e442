"""The number of CPU cores that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from headcount.errors import UsageError

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")


def count_usable_cores() -> int:
    """Return the size of the affinity mask, capped by every cgroup CPU quota that applies."""
    has_affinity = hasattr(os, "sched_getaffinity")
    core_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min([core_count, *(math.ceil(quota) for quota in _read_cpu_quotas())])


def apply_thread_limit(threads: int | None) -> int:
    """Validate a user's `threads` option and return the thread count; None is all usable cores.

    OpenCV's thread pool is process-wide. It is reduced to the count, and never enlarged.
    """
    import cv2  # deferred, so that `headcount.topology` does not load OpenCV

    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise UsageError(f"threads must be an integer >= 1, got {threads!r}")
    core_count = count_usable_cores()
    thread_count = min(threads or core_count, core_count)
    if cv2.getNumThreads() > thread_count:
        cv2.setNumThreads(thread_count)
    return thread_count


def _read_cpu_quotas() -> Iterator[float]:
    """Yield the quotas, in cores, of this process's cgroups (v1 or v2) and their ancestors.

    joblib and loky read only the root cgroup, and so miss a systemd unit's `CPUQuota`.
    """
    try:
        memberships = CGROUP_MEMBERSHIP_PATH.read_text(errors="surrogateescape").splitlines()
    except OSError:  # not Linux
        return
    for membership in memberships:
        _, controllers, cgroup_name = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        file_names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        cgroup_path = PurePosixPath(cgroup_name.lstrip("/"))
        for ancestor in (cgroup_path, *cgroup_path.parents):
            directory = CGROUP_ROOT / controllers / ancestor
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                text = " ".join((directory / name).read_text() for name in file_names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period
