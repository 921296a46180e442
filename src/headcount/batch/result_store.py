"""A directory of Parquet parts. Parts are written atomically, so they are also the checkpoint."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, NamedTuple

import filelock
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs, parquet

from headcount.batch.storage import InputFile, Storage, format_os_error, is_s3_url
from headcount.errors import OutputError, UsageError

Row = dict[str, Any]

# Parquet dataset readers ignore names that start with an underscore.
REMOVED_DIRECTORY_NAME = "_removed"
_MANIFEST_NAME = "_headcount.json"
_LOCK_NAME = "_lock"
_TEMP_FILE_PREFIX = "_draft-"
_PART_PREFIX = "part-"
_ROW_GROUP_SIZE = 4096


class FileStatus(NamedTuple):
    """A summary of one input file's stored rows. Without a `version`, the file is read again."""

    version: str | None
    has_error: bool
    has_warning: bool
    part_names: tuple[str, ...]
    part_mtime_ns: int


def escape_surrogates(text: str) -> str:
    """Escape the undecodable bytes of a file name, because Parquet strings must be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class ParquetResultStore:
    def __init__(self, storage: Storage, location: str, schema: pa.Schema) -> None:
        self.location, self._schema = location, schema
        self._filesystem, self._directory = storage.get_filesystem(location)

    def read_or_create_manifest(self, manifest: Mapping[str, object]) -> dict[str, object]:
        """Return the stored manifest. A new or empty directory gets `manifest`."""
        with self._translate_errors():
            if not self._has_file(_MANIFEST_NAME):
                if self._has_foreign_files():
                    raise UsageError(
                        f"{self.location} holds other files; expected a new or empty directory, "
                        "or the results of an earlier run"
                    )
                self._filesystem.create_dir(self._directory)
                with self._write_atomically(_MANIFEST_NAME) as file:
                    file.write(json.dumps(manifest, indent=2).encode())
            with self._filesystem.open_input_stream(self._get_path(_MANIFEST_NAME)) as file:
                return json.loads(file.read())

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Refuse a concurrent run, and remove temporary files on entry and exit.

        S3 has no locks. There, `read_file_statuses` detects the duplicates of concurrent runs.
        """
        lock = filelock.FileLock(self._get_path(_LOCK_NAME), blocking=False)
        if not is_s3_url(self.location):
            with self._translate_errors():
                lock.acquire()
        with ExitStack() as stack:
            stack.callback(lock.release)
            self._remove_temporary_files()
            stack.callback(self._remove_temporary_files)
            yield

    def check_visible_to_worker(self) -> None:
        """Raise `OutputError` if the manifest is missing, as on a worker with its own disk."""
        with self._translate_errors():
            if not self._has_file(_MANIFEST_NAME):
                raise OutputError(
                    f"{self.location} is not visible to a worker; use S3 or a shared directory"
                )

    def read_file_statuses(self) -> dict[str, FileStatus]:
        """Return the status of each stored file, by source."""
        statuses: dict[str, FileStatus] = {}
        for part in self._list_files(_PART_PREFIX):
            table = self._read_part(part.base_name, ["source", "version", "error", "warning"])
            summary = table.group_by(["source", "version"]).aggregate(
                [("error", "count"), ("warning", "count")]
            )
            for row in summary.to_pylist():
                status = FileStatus(
                    row["version"],
                    has_error=row["error_count"] > 0,
                    has_warning=row["warning_count"] > 0,
                    part_names=(part.base_name,),
                    part_mtime_ns=part.mtime_ns,
                )
                # A second group means duplicate rows, or readings followed by a transient error.
                if other := statuses.get(row["source"]):
                    status = status._replace(
                        version=None,
                        has_error=status.has_error or other.has_error,
                        has_warning=status.has_warning or other.has_warning,
                        part_names=tuple({*other.part_names, part.base_name}),
                    )
                statuses[row["source"]] = status
        return statuses

    def record_attempt(self, input_files: Sequence[InputFile], max_attempts: int) -> bool:
        """Return false once `max_attempts` workers have started this part; Ray retries forever."""
        prefix = f"{_TEMP_FILE_PREFIX}{_compute_digest(input_files)}"
        with self._translate_errors():
            for marker_name in (f"{prefix}-{attempt}" for attempt in range(max_attempts)):
                if not self._has_file(marker_name):
                    self._filesystem.open_output_stream(self._get_path(marker_name)).close()
                    return True
        return False

    def write_part(self, input_files: Sequence[InputFile], rows: Iterable[Row]) -> None:
        """Write `rows` to a part named after `input_files`, so that a retry replaces it."""
        name = f"{_PART_PREFIX}{_compute_digest(input_files)}.parquet"
        row_iterator = iter(rows)
        with (
            self._write_atomically(name) as file,
            parquet.ParquetWriter(file, self._schema) as writer,
        ):
            while row_group := list(islice(row_iterator, _ROW_GROUP_SIZE)):
                writer.write_table(pa.Table.from_pylist(row_group, self._schema))

    def remove_rows(self, statuses: Mapping[str, FileStatus], *, keep_copy: bool) -> None:
        """Remove the rows of these sources. With `keep_copy`, they move to `_removed/`."""
        sources_by_part = defaultdict(list)
        for source, status in statuses.items():
            for part_name in status.part_names:
                sources_by_part[part_name].append(source)
        for part_name, sources in sources_by_part.items():
            table = self._read_part(part_name)
            is_removed = pc.is_in(table["source"], pa.array(sources))
            with self._translate_errors():
                if keep_copy:
                    digest = _compute_digest([(name, statuses[name].version) for name in sources])
                    self._filesystem.create_dir(self._get_path(REMOVED_DIRECTORY_NAME))
                    copy_name = f"{REMOVED_DIRECTORY_NAME}/{_PART_PREFIX}{digest}.parquet"
                    self._write_table(copy_name, table.filter(is_removed))
                if remaining_rows := table.filter(pc.invert(is_removed)):
                    self._write_table(part_name, remaining_rows)
                else:
                    self._filesystem.delete_file(self._get_path(part_name))

    def _remove_temporary_files(self) -> None:
        """Remove attempt markers, and the incomplete parts of killed workers."""
        with self._translate_errors():
            for info in self._list_files(_TEMP_FILE_PREFIX):
                self._filesystem.delete_file(info.path)

    def _has_file(self, name: str) -> bool:
        return bool(self._filesystem.get_file_info(self._get_path(name)).is_file)

    def _has_foreign_files(self) -> bool:
        try:
            names = [info.base_name for info in self._list_files()]
        except UnicodeError:  # Arrow cannot decode the name, so headcount did not write the file
            return True
        return any(not name.startswith((".", _TEMP_FILE_PREFIX)) for name in names)

    def _read_part(self, part_name: str, columns: list[str] | None = None) -> pa.Table:
        with (
            self._translate_errors(part_name),
            self._filesystem.open_input_file(self._get_path(part_name)) as file,
        ):
            return parquet.ParquetFile(file).read(columns)

    def _write_table(self, name: str, table: pa.Table) -> None:
        with self._write_atomically(name) as file:
            parquet.write_table(table, file)

    def _list_files(self, name_prefix: str = "") -> list[fs.FileInfo]:
        selector = fs.FileSelector(self._directory, allow_not_found=True)
        with self._translate_errors():
            file_infos = self._filesystem.get_file_info(selector)
        return [info for info in file_infos if info.base_name.startswith(name_prefix)]

    def _get_path(self, name: str) -> str:
        return f"{self._directory}/{name}"

    @contextmanager
    def _write_atomically(self, name: str) -> Iterator[pa.NativeFile]:
        """The counterpart of `core.filesystem.write_atomically` for Arrow file systems."""
        temporary_path = self._get_path(_TEMP_FILE_PREFIX + os.urandom(8).hex())
        with self._translate_errors():
            with self._filesystem.open_output_stream(temporary_path) as file:
                yield file
            self._filesystem.move(temporary_path, self._get_path(name))

    @contextmanager
    def _translate_errors(self, part_name: str = "") -> Iterator[None]:
        try:
            yield
        except filelock.Timeout:
            raise OutputError(f"{self.location} is locked by another batch run") from None
        except OSError as error:
            raise OutputError(f"{self.location}/{part_name}: {format_os_error(error)}") from None
        except (pa.ArrowInvalid, json.JSONDecodeError):
            advice = "; delete it to process its input files again" if part_name else ""
            raise OutputError(
                f"{self.location}/{part_name or _MANIFEST_NAME} is damaged{advice}"
            ) from None


def _compute_digest(input_files: Collection[tuple[str, str | None]]) -> str:
    return hashlib.sha256(json.dumps(input_files).encode()).hexdigest()[:24]
