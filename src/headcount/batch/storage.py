"""Listing and reading files on a disk or in an S3 bucket."""

import os
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pyarrow import fs

from headcount.errors import ArchiveError, UsageError
from headcount.media.file_discovery import find_files, get_natural_sort_key
from headcount.media.image.writer import is_generated_image
from headcount.pipeline.output_paths import has_output_name, is_generated_output

Location = str | os.PathLike[str]

_S3_SCHEME = "s3://"
_CHUNK_BYTES = 16 * 1024 * 1024
_NANOSECONDS_PER_SECOND = 10**9


class InputFile(NamedTuple):
    """`version` changes when the file does, and is `None` while it is unreachable."""

    source: str
    version: str | None


def is_s3_url(location: str) -> bool:
    return location.startswith(_S3_SCHEME)


def resolve_location(location: Location) -> str:
    """Return the absolute path or S3 URL that identifies `location` in results."""
    path_or_url = os.fspath(location)
    # These messages omit the URL, which may contain a password.
    if is_s3_url(path_or_url):
        if "@" in _get_bucket_name(path_or_url) or "?" in path_or_url:
            raise UsageError(
                "an S3 URL must have no credentials or query; set the AWS_ environment variables"
            )
        return path_or_url.rstrip("/")
    if "://" in path_or_url:
        scheme = path_or_url.partition("://")[0]
        raise UsageError(f"expected a path or s3://BUCKET/PREFIX, got a {scheme}:// URL")
    return os.path.abspath(path_or_url)


class Storage:
    """Pickled for the workers with the S3 endpoint; each worker uses its own credentials."""

    def __init__(self, locations: Collection[str]) -> None:
        bucket_names = {_get_bucket_name(location) for location in locations if is_s3_url(location)}
        self._filesystems = {name: _connect_to_bucket(name) for name in bucket_names}

    def get_filesystem(self, location: str) -> tuple[fs.FileSystem, str]:
        """Return the file system of `location`, and its path in that file system."""
        if is_s3_url(location):
            return self._filesystems[_get_bucket_name(location)], location.removeprefix(_S3_SCHEME)
        return fs.LocalFileSystem(), Path(location).as_posix()

    def list_files(self, location: str, suffixes: Collection[str]) -> Iterator[InputFile]:
        """Yield a file itself, or a directory's non-hidden files with `suffixes`, recursively."""
        list_files = self._list_s3_files if is_s3_url(location) else _list_local_files
        try:
            yield from list_files(location, suffixes)
        except OSError as error:
            raise ArchiveError(f"{error.filename or location}: {format_os_error(error)}") from None

    @contextmanager
    def provide_local_path(self, source: str) -> Iterator[Path]:
        """Yield a local file's path, or that of a temporary download. Raises `OSError`."""
        if not is_s3_url(source):
            open(source, "rb").close()
            yield Path(source)
            return
        filesystem, key = self.get_filesystem(source)
        with tempfile.TemporaryDirectory() as directory:
            local_path = Path(directory, "copy" + Path(source).suffix)
            fs.copy_files(key, local_path, source_filesystem=filesystem, chunk_size=_CHUNK_BYTES)
            yield local_path

    def _list_s3_files(self, location: str, suffixes: Collection[str]) -> Iterator[InputFile]:
        filesystem, prefix = self.get_filesystem(location)
        file_infos = [filesystem.get_file_info(prefix)]
        if not file_infos[0].is_file:
            file_infos = [
                info
                for info in filesystem.get_file_info(fs.FileSelector(prefix, recursive=True))
                if info.is_file and is_discoverable(info.path.removeprefix(prefix), suffixes)
            ]
        for info in sorted(file_infos, key=lambda info: get_natural_sort_key(info.path)):
            source = _S3_SCHEME + info.path
            if not self._is_generated_output(source):
                yield InputFile(source, _format_version(info.size, info.mtime_ns))

    def _is_generated_output(self, source: str) -> bool:
        if has_output_name(source):
            # An unreadable file stays an input, and becomes an error row.
            with suppress(OSError), self.provide_local_path(source) as local_path:
                return is_generated_image(local_path)
        return False


def is_discoverable(relative_path: str, suffixes: Collection[str]) -> bool:
    """Whether listing a directory yields the file at `relative_path` below it."""
    path = PurePosixPath(relative_path.replace(os.sep, "/"))
    return path.suffix.lower() in suffixes and not any(name.startswith(".") for name in path.parts)


def format_os_error(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file or directory"
    return error.strerror or str(error)


def _connect_to_bucket(bucket_name: str) -> fs.FileSystem:
    try:
        return fs.FileSystem.from_uri(_S3_SCHEME + bucket_name)[0]
    except (OSError, ValueError) as error:
        raise ArchiveError(f"{_S3_SCHEME}{bucket_name}: {error}") from None


def _get_bucket_name(url: str) -> str:
    return url.removeprefix(_S3_SCHEME).partition("/")[0]


def _list_local_files(location: str, suffixes: Collection[str]) -> Iterator[InputFile]:
    paths, listing_errors = [Path(location)], list[OSError]()
    if stat.S_ISDIR(os.stat(location).st_mode):
        paths = find_files(Path(location), suffixes, listing_errors.append)
    # A directory that cannot be listed becomes an error row.
    yield from (InputFile(error.filename, None) for error in listing_errors)
    for path in filterfalse(is_generated_output, paths):
        version = None
        with suppress(OSError):  # such as a dangling symbolic link
            file_stat = path.stat()
            version = _format_version(file_stat.st_size, file_stat.st_mtime_ns)
        yield InputFile(str(path), version)


def _format_version(byte_count: int, mtime_ns: int) -> str:
    """Truncate `mtime_ns` to seconds, which is S3's precision for a single object."""
    return f"{byte_count} bytes at {mtime_ns // _NANOSECONDS_PER_SECOND}"
