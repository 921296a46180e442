"""Batching the network calls of several images.

An image can need many calls (tiles, pyramid levels), and each can depend on the one before. A
decoder therefore describes them as a generator: `outputs = yield {"image": tile}` requests one
call, without the batch axis, and the generator's return value is its result.
"""

import threading
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from headcount.inference.session import NetworkInputs, NetworkOutputs, Session

Result = TypeVar("Result")
InferenceTask = Generator[NetworkInputs, NetworkOutputs, Result]

# Ctrl-C interrupts only the main thread. Worker threads check this event between network calls.
cancel_event = ContextVar[threading.Event | None]("cancel_event", default=None)


def run_tasks(session: Session, tasks: Sequence[InferenceTask[Result]]) -> list[Result]:
    """Advance `tasks` in lockstep, with one session call per distinct input shape and step."""
    results: dict[int, Result] = {}
    responses: dict[int, Any] = dict.fromkeys(range(len(tasks)))  # None starts a generator
    while responses:
        batches = defaultdict[tuple[int, ...], dict[int, NetworkInputs]](dict)
        for index in list(responses):
            try:
                request = tasks[index].send(responses.pop(index))
            except StopIteration as stop:
                results[index] = stop.value
            else:
                batches[request["image"].shape][index] = request
        for requests in batches.values():
            responses |= _run_requests(session, requests)
    return [results[index] for index in range(len(tasks))]


def _run_requests(
    session: Session, requests: Mapping[int, NetworkInputs]
) -> dict[int, NetworkOutputs]:
    if (event := cancel_event.get()) and event.is_set():
        raise CancelledError
    rows = list(requests.values())
    outputs = session.run({name: np.stack([row[name] for row in rows]) for name in rows[0]})
    return {
        task_index: {name: output[row_index] for name, output in outputs.items()}
        for row_index, task_index in enumerate(requests)
    }
