"""Dynamic batching: merging the concurrent network calls of frames, photos and cameras."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from headcount.inference.session import NetworkInputs, NetworkOutputs, Session

MAX_BATCH_PIXELS = 8_000_000  # bounds the device memory of one call


@dataclass(eq=False)
class _Request:
    inputs: NetworkInputs
    outputs: Future[NetworkOutputs] = field(default_factory=Future)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inputs["image"].shape


class BatchingSession:
    """Runs one call of `session` at a time. Calls of equal shape that queued meanwhile are merged.

    No call waits for a batch to fill, so a single caller has no added latency.
    """

    def __init__(self, session: Session) -> None:
        self._session, self.output_names = session, session.output_names
        self._queue: list[_Request] = []
        self._queue_lock, self._session_lock = threading.Lock(), threading.Lock()

    def run(self, inputs: NetworkInputs) -> NetworkOutputs:
        request = _Request(inputs)
        with self._queue_lock:
            self._queue.append(request)
        with self._session_lock:
            if not request.outputs.done():
                self._run_batch(self._dequeue_batch(request))
        return request.outputs.result()

    def _dequeue_batch(self, first: _Request) -> list[_Request]:
        max_size = max(1, MAX_BATCH_PIXELS // first.inputs["image"][..., 0].size)
        with self._queue_lock:
            others = [
                item for item in self._queue if item is not first and item.shape == first.shape
            ]
            batch = [first, *others][:max_size]
            self._queue = [item for item in self._queue if item not in batch]
        return batch

    def _run_batch(self, batch: list[_Request]) -> None:
        try:
            names = batch[0].inputs
            inputs = {name: np.concatenate([item.inputs[name] for item in batch]) for name in names}
            outputs = self._session.run(inputs)
        except BaseException as error:  # each caller raises it
            for request in batch:
                request.outputs.set_exception(error)
        else:
            parts = {name: np.split(output, len(batch)) for name, output in outputs.items()}
            for index, request in enumerate(batch):
                request.outputs.set_result({name: parts[name][index] for name in parts})
