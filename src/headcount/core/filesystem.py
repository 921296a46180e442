"""The one writer of output files, and the reader of TOML settings."""

import atexit
import filecmp
import itertools
import logging
import os
import signal
import stat
import tempfile
import threading
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from headcount.errors import OutputError, UsageError

logger = logging.getLogger(__name__)

TERMINATION_SIGNALS = tuple(
    number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")
)

_SignalHandler = Callable[[int, FrameType | None], object] | signal.Handlers

# Temporary path -> ID of the process that owns it; a forked child inherits this dictionary.
_temporary_files: dict[Path, int] = {}


@contextmanager
def write_atomically(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block succeeds.

    An existing file with different content is first renamed to `NAME.previous1.EXT`, or to the
    next unused number. `overwrite=True` omits that backup; it is only for a file that headcount
    provably wrote and that nobody has edited, such as a checkpoint.

    After an exception, SIGINT, SIGTERM or SIGHUP, `path` is unchanged and the temporary file is
    removed. Missing directories are created. A pipe or device is written to directly.

    Raises:
        OutputError: For any `OSError` other than a broken pipe.
    """
    target_path = Path(os.path.realpath(path))
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        target_path.parent.mkdir(parents=True, exist_ok=True)
        with _reserve_temporary_path(target_path.parent) as temporary_path:
            yield temporary_path
            _commit_file(temporary_path, target_path, overwrite)
    except BrokenPipeError:  # raised by a write to standard output inside the block
        raise
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def _commit_file(temporary_path: Path, target_path: Path, overwrite: bool) -> None:
    if not target_path.exists():
        temporary_path.replace(target_path)
        return
    with temporary_path.open("rb+") as file:
        os.fsync(file.fileno())  # a network file system may report a full disk only here
    target_stat = target_path.stat()
    with suppress(PermissionError):  # FAT and some network file systems have no modes
        temporary_path.chmod(stat.S_IMODE(temporary_path.stat().st_mode & target_stat.st_mode))
    if overwrite or not target_stat.st_size or _has_same_content(temporary_path, target_path):
        temporary_path.replace(target_path)
        return
    backup_path = _find_backup_path(target_path)
    try:
        target_path.rename(backup_path)  # unlike a copy, this needs no free space
        temporary_path.replace(target_path)
    finally:
        if not target_path.exists():
            backup_path.rename(target_path)
    logger.warning("Renamed the existing %s to %s", target_path, backup_path.name)


def _has_same_content(first_path: Path, second_path: Path) -> bool:
    return os.access(second_path, os.R_OK) and filecmp.cmp(first_path, second_path, shallow=False)


def _find_backup_path(path: Path) -> Path:
    candidates = (
        path.with_name(f"{path.stem}.previous{index}{path.suffix}") for index in itertools.count(1)
    )
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


@contextmanager
def _reserve_temporary_path(directory: Path) -> Iterator[Path]:
    temporary_path = directory / f".headcount-{os.urandom(6).hex()}.part"
    try:
        _temporary_files[temporary_path] = os.getpid()
        # The default action of these signals ends the process without running `finally` blocks.
        replace_termination_handlers(signal.SIG_DFL, _clean_up_and_terminate)
        yield temporary_path
    finally:
        with suppress(OSError):
            temporary_path.unlink()
        _temporary_files.pop(temporary_path, None)
        if not _temporary_files:
            replace_termination_handlers(_clean_up_and_terminate, signal.SIG_DFL)


def replace_termination_handlers(expected: _SignalHandler, replacement: _SignalHandler) -> None:
    """Install `replacement` for each of SIGTERM and SIGHUP whose handler is `expected`.

    This preserves an application's own handlers and `nohup`. Python sets handlers only in the
    main thread, so a call from another thread has no effect.
    """
    if threading.current_thread() is threading.main_thread():
        for signal_number in TERMINATION_SIGNALS:
            if signal.getsignal(signal_number) == expected:
                signal.signal(signal_number, replacement)


def _clean_up_and_terminate(signal_number: int, frame: FrameType | None) -> None:
    _remove_temporary_files()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)


@atexit.register  # daemon threads and suspended generators do not reach their `finally` blocks
def _remove_temporary_files() -> None:
    for temporary_path, process_id in _temporary_files.copy().items():
        if process_id == os.getpid():
            with suppress(OSError):
                temporary_path.unlink()


def check_writable(path: Path) -> None:
    """Raise `OutputError` before long work if `path` cannot be written. Creates its directory."""
    if path.is_dir():
        raise OutputError(f"cannot write {path}: expected a file path, got a directory")
    if path.exists() and not path.is_file():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OutputError(f"cannot write in {path.parent}: {error.strerror}") from error


def check_not_input(output_path: Path, input_paths: Iterable[str | Path | None]) -> None:
    """Raise `UsageError` if `output_path` is one of `input_paths`, under any name or link.

    Entries that are `None` or name no file, such as URLs and bundled models, are ignored.
    """
    if not output_path.is_file():
        return
    for input_path in input_paths:
        if input_path and os.path.isfile(input_path) and output_path.samefile(input_path):
            raise UsageError(f"output {output_path} would replace the input {input_path}")


def read_toml(path: Path, make_error: Callable[[str], Exception]) -> dict[str, Any]:
    """Parse a TOML file. On failure, raise the result of `make_error(cause)`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise make_error(str(error.strerror)) from None
    except UnicodeDecodeError:
        raise make_error("not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise make_error(f"not TOML: {error}") from None
