"""Distributing files over Ray Data workers, each of which writes its own Parquet parts."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import ray
import ray.data

from headcount.batch.cluster import ClusterOptions
from headcount.batch.result_store import ParquetResultStore, escape_surrogates
from headcount.batch.storage import InputFile, Storage
from headcount.batch.tasks import BatchTask
from headcount.core.cpu import apply_thread_limit
from headcount.errors import ArchiveError, HeadcountError
from headcount.inference.loading import create_predictor
from headcount.inference.predictor import Predictor

_MAX_ATTEMPTS_PER_PART = 3
_MIN_PARTS_PER_WORKER = 8  # balances the load at the end of a run
_GPU_FRACTION_PER_WORKER = 0.25  # one worker cannot decode fast enough to saturate a GPU


@dataclass(frozen=True)
class WorkerPool:
    task: BatchTask
    storage: Storage
    result_store: ParquetResultStore
    model_ref: "ray.ObjectRef[bytes]"
    options: ClusterOptions

    def check_workers(self) -> None:
        """Run an empty part, to report once a problem that would stop every worker."""
        resources, thread_count = self._get_resources(), self.options.threads_per_worker
        if resources["num_gpus"] > ray.cluster_resources().get("GPU", 0):
            raise ArchiveError("device is cuda, but the Ray cluster has no GPU")
        # Ray would wait forever. A cluster without CPUs may still scale up.
        max_cpu_count = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        if 0 < max_cpu_count < thread_count:
            raise ArchiveError(
                f"threads must be at most {max_cpu_count:g}, the CPU count of the largest Ray "
                f"node, got {thread_count}"
            )
        with _translate_ray_errors("a worker cannot run headcount"):
            error_message = ray.get(ray.remote(_write_part).options(**resources).remote(self, []))
        if error_message:
            raise ArchiveError(error_message)

    def process_files(self, input_files: Sequence[InputFile], max_part_size: int) -> Iterator[int]:
        """Yield each finished part's file count. A part whose workers crash is not written."""
        cpu_count = int(ray.cluster_resources().get("CPU", 1))
        worker_count = self.options.max_workers or cpu_count // self.options.threads_per_worker
        min_part_count = _MIN_PARTS_PER_WORKER * max(1, worker_count)
        part_size = min(max_part_size, math.ceil(len(input_files) / min_part_count))
        # Encoded as JSON, because Arrow rejects a file name that is not UTF-8.
        parts = [
            {"input_files": json.dumps(input_files[start : start + part_size])}
            for start in range(0, len(input_files), part_size)
        ]
        dataset = ray.data.from_items(parts, override_num_blocks=len(parts))
        dataset.context.enable_progress_bars = False
        dataset.context.print_on_execution_start = False
        part_results = dataset.map(
            self._process_part,
            compute=ray.data.TaskPoolStrategy(size=self.options.max_workers),
            **self._get_resources(),
        )
        with _translate_ray_errors("Ray stopped; run the same command to resume"):
            for batch in part_results.iter_batches(batch_size=None, prefetch_batches=0):
                for error_message in filter(None, batch["error_message"]):
                    raise ArchiveError(error_message)
                yield int(batch["file_count"].sum())

    def _get_resources(self) -> dict[str, float]:
        gpu_fraction = _GPU_FRACTION_PER_WORKER if self.options.device == "cuda" else 0
        return {"num_cpus": self.options.threads_per_worker, "num_gpus": gpu_fraction}

    def _process_part(self, part: dict[str, str]) -> dict[str, object]:
        input_files = [InputFile(*fields) for fields in json.loads(part["input_files"])]
        return {"file_count": len(input_files), "error_message": _write_part(self, input_files)}


@contextmanager
def _translate_ray_errors(message_prefix: str) -> Iterator[None]:
    try:
        yield
    except (ray.exceptions.RayError, ConnectionError) as error:
        last_line = str(error).strip().rpartition("\n")[2]
        raise ArchiveError(f"{message_prefix}: {last_line}") from None


def _write_part(pool: WorkerPool, input_files: Sequence[InputFile]) -> str:
    """Runs on a worker. Return the message of an error that must stop the run, or ""."""
    try:
        pool.result_store.check_visible_to_worker()
        predictor = _load_predictor(pool.model_ref, pool.options)
        if input_files and pool.result_store.record_attempt(input_files, _MAX_ATTEMPTS_PER_PART):
            rows = (
                row
                for input_file in input_files
                for row in pool.task.process_file(predictor, pool.storage, input_file)
            )
            pool.result_store.write_part(input_files, rows)
    except HeadcountError as error:
        return escape_surrogates(str(error))
    return ""


@lru_cache(maxsize=1)
def _load_predictor(model_ref: "ray.ObjectRef[bytes]", options: ClusterOptions) -> Predictor:
    thread_count = apply_thread_limit(options.threads_per_worker)
    return create_predictor(ray.get(model_ref), thread_count, options.device)
