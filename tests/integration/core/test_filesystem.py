"""The writer in a program that has no signal handlers of its own."""

import signal
import subprocess
import sys

import pytest

from test_support.files import read_directory

PROGRAM = """
import signal, sys
from pathlib import Path
from headcount.core.filesystem import write_atomically

signal.signal(signal.SIGINT, signal.default_int_handler)  # the test runner may ignore these
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with write_atomically(Path("a.csv")) as temporary_path:
    temporary_path.write_text("new")
    signal.raise_signal(int(sys.argv[1]))
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_the_program_and_leaves_only_the_old_file(tmp_path, signal_number):
    (tmp_path / "a.csv").write_text("old")
    command = [sys.executable, "-c", PROGRAM, str(signal_number.value)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == -signal_number
    assert read_directory(tmp_path) == {"a.csv": b"old"}
