import sqlite3
from contextlib import ExitStack, suppress
from functools import partial

import pytest

from test_support.doors import simulate_service


class UnsynchronizedConnection(sqlite3.Connection):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        with suppress(sqlite3.Error):  # a locked or foreign file fails again at its first use
            self.execute("PRAGMA synchronous = OFF")


@pytest.fixture(autouse=True)
def disable_fsync(monkeypatch):
    """Flushing dominates these tests' time, and none of them simulates a power loss."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    connect = partial(sqlite3.connect, factory=UnsynchronizedConnection)
    monkeypatch.setattr("sqlite3.connect", connect)


@pytest.fixture
def start_service(tmp_path):
    """Starts a `SimulatedService` that lasts until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(simulate_service(tmp_path, *arguments))
