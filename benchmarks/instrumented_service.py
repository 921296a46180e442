"""The `headcount` command, with the probes that the door benchmarks read.

    python -m benchmarks.instrumented_service (tracking | crossings) serve SITE.toml

`tracking` writes the CPU seconds of tracking, lines and dwell times to tracking_seconds.txt at
exit. `crossings` detects markers in place of heads, and appends a byte to crossings.log for each
crossing, before the service sees it.
"""

import atexit
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from headcount.cli import main
from headcount.pipeline.stream_analyzer import StreamAnalyzer
from headcount.service.camera_worker import CameraWorker

ADD_PREDICTION, QUEUE_EVENTS = StreamAnalyzer.add_prediction, CameraWorker._queue_events


def measure_tracking_time(stack):
    durations = []

    def add_prediction(analyzer, reading, prediction):
        start_time = time.thread_time()
        reading = ADD_PREDICTION(analyzer, reading, prediction)
        durations.append(time.thread_time() - start_time)
        return reading

    stack.enter_context(mock.patch.object(StreamAnalyzer, "add_prediction", add_prediction))
    atexit.register(lambda: Path("tracking_seconds.txt").write_text(str(sum(durations))))


def log_crossings(stack):
    from test_support.doors import make_marker_predictor

    log_file = stack.enter_context(Path("crossings.log").open("wb", buffering=0))  # noqa: SIM115

    def queue_events(worker, reading):
        log_file.write(b"." * len(reading.crossings if reading else ()))
        QUEUE_EVENTS(worker, reading)

    stack.enter_context(mock.patch.object(CameraWorker, "_queue_events", queue_events))
    predictor = make_marker_predictor()
    stack.enter_context(
        mock.patch("headcount.service.server.load_predictor", return_value=predictor)
    )


if __name__ == "__main__":
    with ExitStack() as exit_stack:
        {"tracking": measure_tracking_time, "crossings": log_crossings}[sys.argv.pop(1)](exit_stack)
        main()
