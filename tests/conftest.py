import gc
import io
import logging
import os
import signal
import subprocess
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from PIL import Image

from headcount.core.filesystem import TERMINATION_SIGNALS
from test_support.paths import HEADCOUNT_COMMAND, REPOSITORY_ROOT, SAMPLE_IMAGE_PATH

# No test may download weights. huggingface_hub reads this on import; subprocesses inherit it.
os.environ["HF_HUB_OFFLINE"] = "1"

# Under nohup or in a background job, subprocesses would inherit ignored signals, and tests could
# not stop them. A handler that does nothing is not inherited.
for signal_number in (signal.SIGINT, *TERMINATION_SIGNALS):
    if signal.getsignal(signal_number) == signal.SIG_IGN:
        signal.signal(signal_number, lambda *_: None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--dataset-directory",
        type=Path,
        help="Directory of benchmark datasets; enables tests/accuracy.",
    )


def pytest_collection_modifyitems(items):
    """Mark each test with the name of its top-level test directory."""
    for marker in ("integration", "training", "accuracy"):
        for item in items:
            if item.path.is_relative_to(REPOSITORY_ROOT / "tests" / marker):
                item.add_marker(marker)


@pytest.fixture(scope="session")
def sample_image():
    return Image.open(SAMPLE_IMAGE_PATH).convert("RGB")


@pytest.fixture
def run_cli(tmp_path):
    """Run a command in this process, in `tmp_path`, and assert that it exits with `status`.

    Captures `sys.stdout` and `sys.stderr` only, not what native libraries write.
    """

    def run_in_process(*arguments, status=0, env=None):
        from headcount.cli import run_command

        argument_list = list(map(str, arguments))
        with (
            chdir(tmp_path),
            mock.patch.dict(os.environ, env or {}),
            preserve_process_state(),
            redirect_stdout(io.StringIO()) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
            pytest.raises(SystemExit) as exit_info,
        ):
            run_command(argument_list)
        assert exit_info.value.code == status, stderr.getvalue()
        return subprocess.CompletedProcess(
            argument_list, status, stdout.getvalue(), stderr.getvalue()
        )

    return run_in_process


@contextmanager
def preserve_process_state():
    """Restore the logger, signal handlers and garbage collector, which commands configure."""
    logger = logging.getLogger("headcount")
    log_level, log_handlers = logger.level, logger.handlers.copy()
    signal_handlers = {number: signal.getsignal(number) for number in TERMINATION_SIGNALS}
    try:
        yield
    finally:
        gc.enable()
        logger.setLevel(log_level)
        logger.handlers = log_handlers
        for signal_number, handler in signal_handlers.items():
            signal.signal(signal_number, handler)


@pytest.fixture
def run_cli_subprocess(tmp_path):
    """Like `run_cli`, in a new interpreter. Fails the test on any traceback."""

    def run_subprocess(*arguments, status=0, env=None):
        result = subprocess.run(
            [*HEADCOUNT_COMMAND, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run_subprocess
