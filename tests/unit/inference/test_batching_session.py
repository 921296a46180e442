import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from headcount.inference import batching_session
from headcount.inference.batching_session import BatchingSession


class BlockingSession:
    """Returns each image's mean. Its first call blocks until `release_event` is set."""

    output_names = ("mean",)

    def __init__(self, error=None):
        self.batch_sizes, self.release_event, self.error = [], threading.Event(), error

    def run(self, inputs):
        self.batch_sizes.append(len(inputs["image"]))
        assert self.release_event.wait(30)
        if self.error:
            raise self.error
        return {"mean": inputs["image"].mean(axis=(1, 2, 3))}


def run_concurrently(inner, sides):
    """Run one call per side. All but the first are queued while the first is running."""
    session, futures = BatchingSession(inner), []
    with ThreadPoolExecutor(len(sides)) as executor:
        for index, side in enumerate(sides):
            image = np.full((1, side, side, 3), index, np.uint8)
            futures.append(executor.submit(session.run, {"image": image}))
            while not inner.batch_sizes or len(session._queue) < index:
                time.sleep(0.001)
        inner.release_event.set()
    return futures


def test_queued_calls_of_equal_shape_share_a_batch():
    inner = BlockingSession()
    futures = run_concurrently(inner, [8, 8, 16, 8, 16, 8])
    assert sorted(inner.batch_sizes) == [1, 2, 3]
    assert [future.result()["mean"].tolist() for future in futures] == [
        [index] for index in range(6)
    ]


def test_batch_is_limited_by_pixel_count(monkeypatch):
    monkeypatch.setattr(batching_session, "MAX_BATCH_PIXELS", 2 * 8 * 8)
    run_concurrently(inner := BlockingSession(), [8] * 5)
    assert inner.batch_sizes == [1, 2, 2]


def test_error_reaches_every_caller_of_the_batch():
    for future in run_concurrently(BlockingSession(MemoryError()), [8] * 3):
        with pytest.raises(MemoryError):
            future.result()
