"""Comparing stored results with the present inputs: what to process, and what was deleted."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from headcount.batch.result_store import FileStatus, escape_surrogates
from headcount.batch.storage import InputFile, is_discoverable, is_s3_url


def needs_processing(input_file: InputFile, status: FileStatus | None) -> bool:
    """Return whether `input_file` is new, changed or to be retried; False while unreachable."""
    if status is None or status.version is None:
        return True
    return input_file.version not in (status.version, None)


def find_deleted_files(
    statuses: Mapping[str, FileStatus],
    input_files: Mapping[str, InputFile],
    locations: Collection[str],
    suffixes: Collection[str],
) -> dict[str, FileStatus]:
    """Return the stored files that were deleted from, or renamed within, this run's `locations`.

    Files of other locations and files that may only be unreachable are not among them.
    """
    roots = set(map(escape_surrogates, locations))
    # A shell pattern names files, not their directory, so a rename shows only in the version.
    new_file_keys = {
        (os.path.dirname(source), input_file.version)
        for source, input_file in input_files.items()
        if source in roots and source not in statuses
    }
    may_be_unmounted = cache(_may_be_unmounted)

    def is_deleted(source: str, status: FileStatus) -> bool:
        ancestors = list(_iterate_ancestors(source))
        if any(ancestor in input_files for ancestor in ancestors):  # a directory's error row
            return False
        root = next((path for path in (source, *ancestors) if path in roots), None)
        if root is None:
            is_renamed = (ancestors[0], status.version) in new_file_keys
            return is_renamed and not is_s3_url(source) and not os.path.lexists(source)
        if status.version and not is_discoverable(source.removeprefix(root), suffixes):
            return False  # an earlier run named this file explicitly
        return is_s3_url(source) or not may_be_unmounted(ancestors[0], status.part_mtime_ns)

    return {
        source: status
        for source, status in statuses.items()
        if source not in input_files and is_deleted(source, status)
    }


def _iterate_ancestors(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def _may_be_unmounted(directory: str, part_mtime_ns: int) -> bool:
    """Whether the nearest existing ancestor is a dangling link or an unused mount point.

    Deleting files updates their directory's modification time, and unmounting does not. An empty
    directory that is older than the stored rows therefore was not emptied by deletion.
    """
    for path in (directory, *_iterate_ancestors(directory)):
        try:
            with os.scandir(path) as entries:
                return not any(entries) and os.stat(path).st_mtime_ns < part_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            if os.path.islink(path):
                return True
        except OSError:
            return True
    return True
