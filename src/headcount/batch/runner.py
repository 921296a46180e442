"""One batch run: list the inputs, compare them with the stored results, process the rest."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import ray
from pydantic import ValidationError

from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS, validate_hold
from headcount.analytics.zones import Zones, ZonesSource, load_zones
from headcount.batch.cluster import ClusterOptions, connect_to_ray
from headcount.batch.rerun import find_deleted_files, needs_processing
from headcount.batch.result_store import (
    REMOVED_DIRECTORY_NAME,
    FileStatus,
    ParquetResultStore,
    escape_surrogates,
)
from headcount.batch.storage import InputFile, Location, Storage, resolve_location
from headcount.batch.tasks import BatchTask, CountTask, WatchTask, create_error_row
from headcount.batch.worker_pool import WorkerPool
from headcount.errors import ArchiveError, UsageError
from headcount.inference.devices import Device
from headcount.inference.loading import load_predictor, resolve_model_path
from headcount.inference.predictor import validate_threshold
from headcount.media.video.sources import validate_fps
from headcount.model_card import compute_checksum
from headcount.pipeline.watch import validate_interval

logger = logging.getLogger(__name__)

ProgressCallback = Callable[[int, int], None]


@dataclass(frozen=True)
class Outcome:
    """File counts of one run.

    Attributes:
        read: Files processed by this run.
        skipped: Files whose stored rows were up to date.
        failed: Files, read or skipped, that have an error row.
        warned: Files, read or skipped, that have a row with a warning.
    """

    read: int
    skipped: int
    failed: int
    warned: int = 0


def count(
    sources: Location | Sequence[Location],
    out: Location,
    model: str | os.PathLike[str] | None = None,
    *,
    zones: ZonesSource = None,
    address: str | None = None,
    workers: int | None = None,
    threads: int = 1,
    device: Device = "cpu",
    on_progress: ProgressCallback = lambda completed_count, total_count: None,
) -> Outcome:
    """Count photos into a directory of Parquet files, one row per photo. The same call resumes.

    Args:
        sources: Photos or directories, as paths or `s3://BUCKET/PREFIX` URLs.
        out: The result directory, as a path or S3 URL.
        model: A model file or a bundled model's name. It is sent to the workers.
        zones: A TOML file of zones and ignore masks.
        address: A running Ray cluster, such as `auto`. By default a local one is started.
        workers: The maximum number of workers. By default they use all cores.
        threads: The number of CPU threads of each worker.
        device: The device on which the workers run the model.
        on_progress: Called with the number of files processed and the number to process.

    Raises:
        HeadcountError: The run cannot continue. A bad input file becomes an error row instead.
    """
    options = ClusterOptions(address, workers, threads, device)
    task = CountTask(load_zones(zones))
    return _run_task(task, sources, out, model or "photo", options, on_progress)


def watch(
    sources: Location | Sequence[Location],
    out: Location,
    model: str | os.PathLike[str] | None = None,
    *,
    every: float = 0.5,
    fps: float | None = None,
    dark_is_empty: bool = False,
    zones: ZonesSource = None,
    threshold: float | None = None,
    hold: float = DEFAULT_HOLD_SECONDS,
    address: str | None = None,
    workers: int | None = None,
    threads: int = 1,
    device: Device = "cpu",
    on_progress: ProgressCallback = lambda completed_count, total_count: None,
) -> Outcome:
    """Like `count`, for video files, with one row per reading of `headcount.watch`."""
    validate_interval(every)
    validate_fps(fps)
    validate_threshold(threshold)
    validate_hold(hold)
    options = ClusterOptions(address, workers, threads, device)
    task = WatchTask(load_zones(zones), every, dark_is_empty, fps, threshold, hold)
    return _run_task(task, sources, out, model or "video", options, on_progress)


def _run_task(
    task: BatchTask,
    sources: Location | Sequence[Location],
    output_directory: Location,
    model: str | os.PathLike[str],
    options: ClusterOptions,
    on_progress: ProgressCallback,
) -> Outcome:
    # The workers of an existing cluster may have a device that this machine lacks.
    local_device = "cpu" if options.address or ray.is_initialized() else options.device
    load_predictor(model, 1, local_device).require_points()
    model_bytes = resolve_model_path(model).read_bytes()
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    locations = list(map(resolve_location, sources))
    output_location = resolve_location(output_directory)
    storage = Storage([*locations, output_location])
    input_files = _list_input_files(storage, locations, task)
    result_store = ParquetResultStore(storage, output_location, task.schema)
    _validate_manifest(result_store, task, compute_checksum(model_bytes))

    with result_store.acquire_lock():
        statuses = result_store.read_file_statuses()
        deleted_files = find_deleted_files(statuses, input_files, locations, task.suffixes)
        pending_files = {
            source: input_file
            for source, input_file in input_files.items()
            if needs_processing(input_file, statuses.get(source))
        }
        _remove_deleted_files(result_store, deleted_files)
        if unlisted_count := len(statuses.keys() - input_files.keys() - deleted_files.keys()):
            logger.info("Files kept from other or unreachable sources: %d", unlisted_count)
        if pending_files:
            with connect_to_ray(options):
                pool = WorkerPool(task, storage, result_store, ray.put(model_bytes), options)
                pool.check_workers()
                outdated_files = {
                    source: statuses[source] for source in pending_files if source in statuses
                }
                result_store.remove_rows(outdated_files, keep_copy=False)
                _process_files(pool, list(pending_files.values()), on_progress)
            statuses = result_store.read_file_statuses()
    return Outcome(
        read=len(pending_files),
        skipped=len(input_files) - len(pending_files),
        failed=sum(statuses[source].has_error for source in input_files),
        warned=sum(statuses[source].has_warning for source in input_files),
    )


def _list_input_files(
    storage: Storage, locations: Sequence[str], task: BatchTask
) -> dict[str, InputFile]:
    """Return the input files, keyed by their value in the `source` column."""
    input_files: dict[str, InputFile] = {}
    for location in locations:
        listed_files = list(storage.list_files(location, task.suffixes))
        if not listed_files:
            raise ArchiveError(f"{location}: no {task.input_description} in this directory")
        input_files |= {escape_surrogates(file.source): file for file in listed_files}
    return input_files


def _validate_manifest(
    result_store: ParquetResultStore, task: BatchTask, model_checksum: str
) -> None:
    """Refuse to mix the results of different settings in one directory."""
    expected = task.get_manifest_fields() | {"model": model_checksum}
    expected["zones"] = task.zones.model_dump(mode="json", by_alias=True)
    stored_manifest = result_store.read_or_create_manifest(expected)
    # Validation adds the defaults of keys that an earlier version did not store.
    with suppress(ValidationError):
        stored_zones = Zones.model_validate(stored_manifest.get("zones"))
        stored_manifest["zones"] = stored_zones.model_dump(mode="json", by_alias=True)
    if changed_keys := [key for key in expected if expected[key] != stored_manifest.get(key)]:
        raise UsageError(
            f"{result_store.location} has results with different settings: "
            f"{', '.join(changed_keys)}; "
            "use the same settings or a new output directory"
        )


def _remove_deleted_files(
    result_store: ParquetResultStore, deleted_files: Mapping[str, FileStatus]
) -> None:
    if deleted_files:
        result_store.remove_rows(deleted_files, keep_copy=True)
        logger.info(
            "Files deleted or renamed: %d; their rows moved to %s/%s",
            len(deleted_files),
            result_store.location,
            REMOVED_DIRECTORY_NAME,
        )


def _process_files(
    pool: WorkerPool, input_files: list[InputFile], on_progress: ProgressCallback
) -> None:
    """Parts whose workers crashed are retried file by file, so a bad file fails only its row."""
    total_count = len(input_files)
    for max_part_size in sorted({pool.task.max_part_size, 1}, reverse=True):
        completed_count = total_count - len(input_files)
        on_progress(completed_count, total_count)
        for file_count in pool.process_files(input_files, max_part_size):
            completed_count += file_count
            on_progress(completed_count, total_count)
        statuses = pool.result_store.read_file_statuses()
        input_files = [
            file for file in input_files if escape_surrogates(file.source) not in statuses
        ]
        if not input_files:
            return
    cause = "every worker that read it crashed or ran out of memory"
    error_rows = [
        create_error_row(file, f"{file.source}: {cause}", is_transient=True) for file in input_files
    ]
    pool.result_store.write_part(input_files, error_rows)
