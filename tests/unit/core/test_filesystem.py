import os
import signal
import stat
from pathlib import Path

import pytest

from headcount.core.filesystem import check_not_input, check_writable, write_atomically
from headcount.errors import OutputError, UsageError
from test_support.files import limit_file_size, read_directory


def write_output(path, content, overwrite=False):
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        temporary_path.write_bytes(content)


@pytest.fixture
def existing_path(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"old")
    return tmp_path / "a.csv"


def test_missing_directories_are_created(tmp_path):
    write_output(tmp_path / "a/b/c.csv", b"new")
    assert read_directory(tmp_path) == {"a/b/c.csv": b"new"}


def test_each_different_file_gets_its_own_backup(existing_path, tmp_path, caplog):
    write_output(existing_path, b"new")
    write_output(existing_path, b"end")
    expected = {"a.previous1.csv": b"old", "a.previous2.csv": b"new", "a.csv": b"end"}
    assert read_directory(tmp_path) == expected
    assert "a.previous2.csv" in caplog.text


def test_identical_content_makes_no_backup(existing_path, tmp_path):
    write_output(existing_path, b"old")
    assert read_directory(tmp_path) == {"a.csv": b"old"}


def test_overwrite_makes_no_backup(existing_path, tmp_path):
    write_output(existing_path, b"new", overwrite=True)
    assert read_directory(tmp_path) == {"a.csv": b"new"}


def test_file_created_during_the_write_is_kept(tmp_path):
    with write_atomically(tmp_path / "a.csv") as temporary_path:
        temporary_path.write_bytes(b"new")
        (tmp_path / "a.csv").write_bytes(b"other")
    assert read_directory(tmp_path) == {"a.csv": b"new", "a.previous1.csv": b"other"}


def test_symbolic_link_is_written_through(existing_path, tmp_path):
    (link_path := tmp_path / "link.csv").symlink_to(existing_path)
    write_output(link_path, b"new")
    assert link_path.is_symlink()
    expected = {"link.csv": b"new", "a.csv": b"new", "a.previous1.csv": b"old"}
    assert read_directory(tmp_path) == expected


def test_private_file_stays_private(existing_path):
    existing_path.chmod(0o600)
    write_output(existing_path, b"new")
    assert stat.S_IMODE(existing_path.stat().st_mode) == 0o600


def test_pipe_is_written_to_directly(tmp_path):
    os.mkfifo(pipe_path := tmp_path / "pipe")
    with open(os.open(pipe_path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        check_writable(pipe_path)
        write_output(pipe_path, b"new")
        assert pipe.read() == b"new"


@pytest.mark.parametrize("error_type", [RuntimeError, KeyboardInterrupt])
def test_exception_leaves_only_the_old_file(existing_path, tmp_path, error_type):
    with pytest.raises(error_type), write_atomically(existing_path) as temporary_path:
        temporary_path.write_bytes(b"new")
        raise error_type
    assert read_directory(tmp_path) == {"a.csv": b"old"}


def test_full_disk_leaves_only_the_old_file(existing_path, tmp_path):
    with pytest.raises(OutputError, match=r"cannot write .*a\.csv"), limit_file_size(10):
        write_output(existing_path, bytes(100))
    assert read_directory(tmp_path) == {"a.csv": b"old"}


def test_failed_rename_restores_the_old_file(existing_path, tmp_path, monkeypatch):
    def raise_os_error(source, target):
        raise OSError("rename failed")

    monkeypatch.setattr(Path, "replace", raise_os_error)
    with pytest.raises(OutputError, match="rename failed"):
        write_output(existing_path, b"new")
    assert read_directory(tmp_path) == {"a.csv": b"old"}


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, signal.default_int_handler])
def test_signal_handler_is_unchanged_after_a_write(tmp_path, handler):
    original_handler = signal.signal(signal.SIGTERM, handler)
    write_output(tmp_path / "a.csv", b"new")
    assert signal.signal(signal.SIGTERM, original_handler) == handler


def test_directory_is_not_writable_as_a_file(tmp_path):
    with pytest.raises(OutputError, match="got a directory"):
        check_writable(tmp_path)


def test_hard_link_to_an_input_is_refused(existing_path, tmp_path):
    (tmp_path / "b.csv").hardlink_to(existing_path)
    with pytest.raises(UsageError, match=r"b\.csv would replace the input .*a\.csv"):
        check_not_input(tmp_path / "b.csv", [None, "photo", "rtsp://camera/a", existing_path])
