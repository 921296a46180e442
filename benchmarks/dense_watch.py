"""CPU time and peak memory of `watch` with about 2,000 and 20,000 heads per frame, on Linux.

    python -m benchmarks.dense_watch

The first table is `headcount.watch` with the model `photo` on a tiled crowd, one process per size.
The second is the tracker and occupancy filter alone, on jittering heads of which 10% are missed.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import headcount
from headcount.analytics.occupancy_filter import OccupancyFilter
from headcount.core.detections import Detections
from headcount.topology import persistence_pairs
from headcount.tracking.tracker import Tracker
from test_support.crowds import make_crowd_strip

STRIP_GRIDS = [(22, 7), (70, 22)]  # rows, columns
WATCH_FRAME_COUNT, TRACKER_FRAME_COUNT = 4, 24


def measure_watch(grid: tuple[int, int]) -> tuple[float, float, float]:
    """Return heads per frame, CPU seconds per frame, and peak megabytes."""
    crowd = np.tile(make_crowd_strip(reduction=6), (*grid, 1))
    persistence_pairs(np.zeros((2, 2), np.float32))  # loads the compiled kernel
    with tempfile.TemporaryDirectory() as directory:
        for index in range(WATCH_FRAME_COUNT):
            Image.fromarray(np.roll(crowd, index, axis=1)).save(Path(directory, f"{index}.bmp"))
        readings = headcount.watch(directory, "photo")  # loads the model
        start_time = time.process_time()
        head_counts = [reading.heads for reading in readings]
        seconds = (time.process_time() - start_time) / WATCH_FRAME_COUNT
    return np.mean(head_counts), seconds, get_peak_megabytes()


def measure_tracker(head_count: int) -> tuple[float, float, float]:
    rng, tracker, occupancy_filter = np.random.default_rng(0), Tracker(), OccupancyFilter()
    positions = rng.random((head_count, 2))
    start_time = time.process_time()
    for index in range(TRACKER_FRAME_COUNT):
        points = (positions + rng.normal(0, 5e-4, positions.shape))[rng.random(head_count) > 0.1]
        boxes = np.hstack([points - 0.015, points + 0.015])
        detections = Detections.from_boxes(boxes, np.ones(len(boxes)))
        tracking = tracker.update(index / 2, detections, Detections.empty())
        occupancy_filter.update(tracking, np.ones(len(boxes), bool))
    seconds = (time.process_time() - start_time) / TRACKER_FRAME_COUNT
    return head_count, seconds, get_peak_megabytes()


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    context = multiprocessing.get_context("spawn")
    for measure, sizes in ((measure_watch, STRIP_GRIDS), (measure_tracker, [2_000, 20_000])):
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as executor:
            results = list(executor.map(measure, sizes))
        print(measure.__name__.removeprefix("measure_"))
        for head_count, seconds, megabytes in results:
            print(f"{head_count:9,.0f} heads {seconds:7.3f} CPU s per frame {megabytes:6.0f} MB")
        head_ratio, time_ratio, _ = np.divide(results[1], results[0])
        print(f"{head_ratio:9.1f} times the heads, {time_ratio:.1f} times the time")


if __name__ == "__main__":
    main()
