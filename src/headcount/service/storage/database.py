"""The database file and its schema."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from headcount.errors import HistoryError

_ZERO_BLOCK = bytes(2**20)

# A file whose user_version is N has had the first N scripts. Append only: never edit a script.
_MIGRATIONS = [
    """
    CREATE TABLE installation (name TEXT NOT NULL);
    CREATE TABLE rooms (
        number INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        cameras TEXT NOT NULL,  -- space-separated fingerprints
        days REAL,              -- retention; still applies after the room is removed
        seen REAL               -- timestamp of the latest reading
    );
    CREATE TABLE drawings (
        room INTEGER NOT NULL, camera TEXT NOT NULL, camera_name TEXT, zones TEXT NOT NULL,
        PRIMARY KEY (room, camera)
    );
    CREATE TABLE changes (
        room INTEGER NOT NULL, time REAL NOT NULL, occupancy INTEGER,  -- NULL is unknown
        PRIMARY KEY (room, time)
    ) WITHOUT ROWID;
    CREATE TABLE quarters (  -- sums over each quarter of an hour, for long charts
        room INTEGER NOT NULL, start INTEGER NOT NULL, known_seconds REAL NOT NULL,
        occupied_seconds REAL NOT NULL, person_seconds REAL NOT NULL, peak INTEGER NOT NULL,
        PRIMARY KEY (room, start)
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE uptime (  -- periods of running, in order; duration is by the monotonic clock
        id INTEGER PRIMARY KEY, start REAL NOT NULL, duration REAL NOT NULL
    );
    -- Schema 1 recorded no uptime. Each day with a row starts a period that lasts until the next
    -- such day, unless they are over 30 days apart.
    INSERT INTO uptime (start, duration)
    SELECT 86400 * day, CASE WHEN day_count <= 30 THEN 86400 * day_count ELSE 0 END FROM (
        SELECT day, lead(day) OVER (ORDER BY day) - day AS day_count FROM (
            SELECT DISTINCT CAST(time / 86400 AS INTEGER) AS day FROM changes
            UNION SELECT CAST(seen / 86400 AS INTEGER) FROM rooms WHERE seen NOT NULL
        )
    ) ORDER BY day;

    ALTER TABLE drawings ADD COLUMN is_confirmed INTEGER NOT NULL DEFAULT 1;
    -- In schema 1, a room's only drawing applied to its only camera, whatever its fingerprint.
    UPDATE drawings SET camera = (SELECT cameras FROM rooms WHERE number = room)
    WHERE room IN (SELECT number FROM rooms WHERE cameras NOT LIKE '% %')
    AND room IN (SELECT room FROM drawings GROUP BY room HAVING count(*) = 1);
    """,
    """
    CREATE TABLE series (  -- a line, a zone or a whole room, with its running totals
        id INTEGER PRIMARY KEY, room INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        capacity INTEGER, in_total INTEGER NOT NULL, out_total INTEGER NOT NULL,
        stay_total INTEGER NOT NULL, UNIQUE (room, kind, name)
    );
    CREATE TABLE intervals (  -- totals over each quarter of an hour; no row is a gap
        series INTEGER NOT NULL, start INTEGER NOT NULL, known_seconds REAL NOT NULL,
        person_seconds REAL NOT NULL, full_seconds REAL NOT NULL, peak INTEGER NOT NULL,
        in_count INTEGER NOT NULL, out_count INTEGER NOT NULL, stay_count INTEGER NOT NULL,
        stay_seconds REAL NOT NULL, stay_histogram BLOB, PRIMARY KEY (series, start)
    ) WITHOUT ROWID;
    CREATE TABLE door_counts (
        room INTEGER PRIMARY KEY, update_time REAL NOT NULL, covered_until REAL NOT NULL,
        occupancy INTEGER, in_count INTEGER NOT NULL, out_count INTEGER NOT NULL,
        unmatched_exits INTEGER NOT NULL, has_gap INTEGER NOT NULL, previous_imbalance INTEGER
    );
    CREATE TABLE door_errors (
        room INTEGER NOT NULL, time REAL NOT NULL, imbalance INTEGER NOT NULL,
        PRIMARY KEY (room, time)
    ) WITHOUT ROWID;
    CREATE TABLE spot_checks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, room INTEGER NOT NULL, time REAL NOT NULL,
        count INTEGER NOT NULL, occupancy INTEGER NOT NULL
    );
    CREATE INDEX spot_checks_by_room ON spot_checks (room, time);
    """,
]


class Database:
    """One connection, shared between threads under a lock.

    It uses a rollback journal, because a write-ahead log needs free disk space even for reading.
    """

    def __init__(self, directory: Path | None, read_only: bool = False) -> None:
        """Without a `directory`, the database is in memory.

        With `read_only`, a running service may be using the file. An older schema is then
        migrated in a copy in memory.
        """
        self.path = (directory or Path()) / "history.sqlite"
        self._lock = threading.Lock()
        self._directory_lock: sqlite3.Connection | None = None
        with self._translate_errors():
            if directory is None:
                self._connection = _connect_in_memory()
            elif read_only:
                self._connection = _connect_for_reading(self.path)
            else:
                directory.mkdir(0o700, parents=True, exist_ok=True)
                self._directory_lock = _lock_directory(directory)
                self._connection = _connect_for_writing(self.path)
        with self.open_transaction() as connection:
            self._migrate_schema(connection)
            if not connection.execute("SELECT name FROM installation").fetchall():
                connection.execute("INSERT INTO installation VALUES (?)", [secrets.token_hex(3)])
            (name,) = connection.execute("SELECT name FROM installation").fetchone()
        self.installation_name: str = name

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit when the block ends, or roll back if it raises."""
        with self._lock, self._translate_errors(), self._connection:
            yield self._connection

    def erase_journal(self) -> None:
        """Overwrite the journal with zeros. It retains the previous content of changed pages."""
        with self.open_transaction() as connection, suppress(FileNotFoundError):
            connection.execute("BEGIN IMMEDIATE")  # excludes writers in other processes
            with open(f"{self.path}-journal", "r+b") as journal:
                size = os.fstat(journal.fileno()).st_size
                for offset in range(0, size, len(_ZERO_BLOCK)):
                    journal.write(_ZERO_BLOCK[: size - offset])
                journal.flush()
                os.fsync(journal.fileno())
                journal.truncate(0)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            if self._directory_lock:
                self._directory_lock.close()

    def _migrate_schema(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise HistoryError(
                f"{self.path} is from a newer headcount (schema {version}, expected at most "
                f"{len(_MIGRATIONS)}); upgrade to open it"
            )
        for next_version, script in enumerate(_MIGRATIONS[version:], version + 1):
            connection.executescript(
                f"BEGIN; {script} PRAGMA user_version = {next_version}; COMMIT;"
            )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise HistoryError(f"{self.path.name} in the data directory: {error}") from error
        except OSError as error:
            raise HistoryError(f"cannot write in {self.path.parent}: {error.strerror}") from error


def get_default_data_directory(site_file: Path) -> Path:
    return site_file.with_name(f"{site_file.stem}-data")


def _connect_in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", check_same_thread=False)


def _connect_for_writing(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)
    connection = sqlite3.connect(path, check_same_thread=False)
    # Deleted rows must not survive in free pages, temporary files or an unlinked journal.
    connection.executescript(
        "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_mode = PERSIST;"
    )
    return connection


def _connect_for_reading(path: Path) -> sqlite3.Connection:
    if not path.exists():
        raise HistoryError(
            f"{path} does not exist; run `headcount serve` first, or pass --data-dir"
        )
    # Mode `ro` could not roll back the journal that a killed service leaves.
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=30)
    connection.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY;")
    if connection.execute("PRAGMA user_version").fetchone()[0] >= len(_MIGRATIONS):
        return connection
    with closing(connection):
        connection.backup(copy := _connect_in_memory())
    return copy


def _lock_directory(directory: Path) -> sqlite3.Connection:
    """Take a portable lock, which is released when the connection closes or the process ends."""
    connection = sqlite3.connect(directory / "lock", timeout=0, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = MEMORY")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise HistoryError(
            f"another headcount process is using {directory}; pass a different --data-dir"
        ) from None
    return connection
