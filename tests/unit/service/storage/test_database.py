import sqlite3
import struct
from contextlib import closing

import pytest

from headcount.errors import HistoryError
from headcount.service.storage.database import Database
from headcount.service.storage.occupancy_history import delete_history
from test_support.history import insert_readings


def test_directory_in_use_is_refused(database, tmp_path):
    with pytest.raises(HistoryError, match="another headcount"):
        Database(tmp_path)


def test_newer_schema_is_refused_and_unchanged(tmp_path):
    path = tmp_path / "history.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    content = path.read_bytes()
    with pytest.raises(HistoryError, match="newer headcount"):
        Database(tmp_path)
    assert path.read_bytes() == content


def test_foreign_file_is_refused_and_unchanged(tmp_path):
    path, content = tmp_path / "history.sqlite", b"someone's notes" * 99
    path.write_bytes(content)
    with pytest.raises(HistoryError, match="not a database"):
        Database(tmp_path)
    assert path.read_bytes() == content


def test_new_database_is_owner_only(database):
    assert database.path.stat().st_mode & 0o077 == 0


def test_deleted_rows_remain_in_neither_database_nor_journal(database, tmp_path):
    insert_readings(database, [(1000.125, 7), (1030, 2), (1060, 0)])
    stored_timestamp = struct.pack(">d", 1000.125)
    assert stored_timestamp in database.path.read_bytes()
    with database.open_transaction() as connection:
        delete_history(connection, 1, end_time=1040)
        # The descriptor can read the journal's blocks even after the file is unlinked.
        journal = (tmp_path / "history.sqlite-journal").open("rb", buffering=0)
    with journal:
        assert stored_timestamp in journal.read()
        database.erase_journal()
        journal.seek(0)
        assert stored_timestamp not in journal.read()
    assert stored_timestamp not in database.path.read_bytes()
