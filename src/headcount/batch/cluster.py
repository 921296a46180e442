"""Starting a local Ray cluster, or connecting to a running one."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import ray

from headcount.batch.ray_internals import restrict_ray_to_loopback
from headcount.core.cpu import count_usable_cores
from headcount.errors import ArchiveError, UsageError


@dataclass(frozen=True)
class ClusterOptions:
    address: str | None
    max_workers: int | None
    threads_per_worker: int
    device: str

    def __post_init__(self) -> None:
        for name, value in (("workers", self.max_workers), ("threads", self.threads_per_worker)):
            if value is not None and value < 1:
                raise UsageError(f"{name} must be at least 1, got {value}")

    def count_local_cpus(self) -> int:
        if self.max_workers:
            return self.max_workers * self.threads_per_worker
        return max(count_usable_cores(), self.threads_per_worker)


@contextmanager
def connect_to_ray(options: ClusterOptions) -> Iterator[None]:
    """Use the program's Ray connection if it has one, else `options.address`, else a new Ray."""
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        ray_data_logger = logging.getLogger("ray.data")
        stack.callback(setattr, ray_data_logger, "handlers", ray_data_logger.handlers)
        ray_data_logger.handlers = [logging.NullHandler()]
        if options.address is None:
            stack.enter_context(restrict_ray_to_loopback())
        stack.callback(ray.shutdown)
        _initialize_ray(options)
        yield


def _initialize_ray(options: ClusterOptions) -> None:
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            options.address or "local",
            num_cpus=None if options.address else options.count_local_cpus(),
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
    except Exception as error:  # Ray raises the base class for a startup timeout
        action = f"connect to Ray at {options.address}" if options.address else "start Ray"
        raise ArchiveError(f"cannot {action}: {error}") from None
    # `ray.init` replaces the program's handler with one that calls `sys.exit`.
    if callable(sigterm_handler) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, sigterm_handler)
