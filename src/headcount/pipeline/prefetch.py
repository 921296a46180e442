"""Processing several images at once, which uses cores better than splitting small layers does."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from headcount.core.cpu import count_usable_cores
from headcount.errors import HeadcountError, PhotoError
from headcount.inference.batching import cancel_event
from headcount.inference.predictor import Predictor
from headcount.media.image.reader import read_image_area

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_WORKERS = 4  # each holds an image and its maps in memory
_MAX_MULTISCALE_STREAM_WORKERS = 2  # each needs about 300 MB for a dense frame
MAX_CONCURRENT_PIXELS = 25_000_000  # a larger image is processed alone, to bound memory


def plan_workers(threads: int | None = None) -> tuple[int, int]:
    """Split `threads`, by default all usable cores, into a worker count and session threads.

    A session's thread count includes the calling thread, and the workers share its pool.
    """
    threads = threads or count_usable_cores()
    worker_count = min(threads, _MAX_WORKERS)
    return worker_count, 1 + threads - worker_count


def plan_stream_workers(
    predictor_factory: Callable[[int], Predictor], threads: int
) -> tuple[int, Predictor]:
    """Return the worker count and the predictor for prefetching the frames of a recording."""
    worker_count, session_threads = plan_workers(threads)
    predictor = predictor_factory(session_threads)
    if predictor.card.decoder.is_multiscale and worker_count > _MAX_MULTISCALE_STREAM_WORKERS:
        worker_count = _MAX_MULTISCALE_STREAM_WORKERS
        predictor = predictor_factory(1 + threads - worker_count)
    return worker_count, predictor


def map_with_prefetch(
    tasks: Iterable[Callable[[], Result]], worker_count: int
) -> Generator[Result]:
    """Yield the results of `tasks` in order.

    A `HeadcountError` from the iterable itself is raised after the results of all earlier tasks.
    """
    if worker_count == 1:
        yield from (task() for task in tasks)
        return
    shutdown_event, futures, source_error = threading.Event(), deque[Future[Result]](), None
    executor = ThreadPoolExecutor(
        worker_count, initializer=cancel_event.set, initargs=(shutdown_event,)
    )
    try:
        task_iterator = iter(tasks)
        while True:
            try:
                futures.append(executor.submit(next(task_iterator)))
            except StopIteration:
                break
            except HeadcountError as error:
                source_error = error
                break
            if len(futures) > 2 * worker_count:
                yield futures.popleft().result()
        yield from (future.result() for future in futures)
    finally:
        shutdown_event.set()
        executor.shutdown(cancel_futures=True)
    if source_error:
        raise source_error


def map_images(
    items: Sequence[Item],
    get_path: Callable[[Item], str | Path],
    process_item: Callable[[Predictor, Item], Result],
    predictor_factory: Callable[[int], Predictor],
    threads: int | None = None,
) -> Generator[Result]:
    """Yield `process_item` of each item in order, using `threads` threads in all.

    `predictor_factory` receives the session's thread count.
    """
    threads = threads or count_usable_cores()
    groups = groupby(items, lambda item: len(items) == 1 or _is_large_image(get_path(item)))
    for is_exclusive, group in groups:
        worker_count, session_threads = (1, threads) if is_exclusive else plan_workers(threads)
        predictor = predictor_factory(session_threads)
        tasks = (partial(process_item, predictor, item) for item in group)
        yield from map_with_prefetch(tasks, worker_count)


def _is_large_image(path: str | Path) -> bool:
    if not os.path.isfile(path):  # reading a pipe's header would consume it
        return False
    try:
        return read_image_area(Path(path)) > MAX_CONCURRENT_PIXELS
    except PhotoError:
        return False
