"""Conversion between image files and the paths by which label files refer to them."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from headcount.errors import DatasetError
from headcount.media.file_discovery import find_images


class ImagePathResolver:
    """Finds images that an export refers to by file name or by a path on another machine."""

    def __init__(self, label_path: Path) -> None:
        self._directory = (label_path if label_path.is_dir() else label_path.parent).absolute()

    def resolve_path(self, location: str, candidate_paths: Sequence[str]) -> Path:
        """Return the first candidate that exists, or else the unique match of one by suffix."""
        candidates = [candidate.replace("\\", "/") for candidate in candidate_paths]
        for candidate in candidates:
            if os.path.isfile(path := os.path.normpath(self._directory / candidate)):
                return Path(path)
        for candidate in candidates:
            matches = self._match_path_suffix(normalize("NFC", candidate))
            if len(matches) > 1:
                raise DatasetError(
                    f"{location}: {candidate} matches both {matches[0]} and {matches[1]}"
                )
            if matches:
                return matches[0]
        raise DatasetError(f"{location}: there is no image {candidates[-1]} in {self._directory}")

    def _match_path_suffix(self, candidate: str) -> list[Path]:
        """A path from another machine takes the longest match; a relative one must match fully."""
        *directory_names, file_name = PurePosixPath(candidate).parts or [""]
        match_lengths = {
            path: _count_matching_directories(path, directory_names)
            for path in self._paths_by_name.get(file_name, [])
        }
        is_external = re.match(r"/|\.\./|\w+:", candidate)
        min_length = max(match_lengths.values(), default=0) if is_external else len(directory_names)
        return [path for path, length in match_lengths.items() if length >= min_length]

    @cached_property
    def _paths_by_name(self) -> dict[str, list[Path]]:
        root = Path(os.path.normpath(self._directory))
        paths_by_name: dict[str, list[Path]] = {}
        for path in find_images(root.parent if root.name.lower() == "annotations" else root):
            name = normalize("NFC", path.name)  # macOS may store names decomposed
            label_studio_name = re.sub(r"[^-\w.]", "", name.replace(" ", "_"))
            for key in {name, name.rpartition(".")[0], label_studio_name}:
                paths_by_name.setdefault(key, []).append(path)
        return paths_by_name


def _count_matching_directories(path: Path, directory_names: Sequence[str]) -> int:
    """Count the trailing components that the parent of `path` shares with `directory_names`."""
    parent_names = [normalize("NFC", name) for name in reversed(path.parent.parts)]
    return len(_get_common_prefix([parent_names, directory_names[::-1]]))


def _get_common_prefix(sequences: Iterable[Sequence[str]]) -> list[str]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def get_real_directory(path: str | Path) -> Path:
    """Resolve links in the parent only, so that a linked file keeps its own location and name."""
    return Path(path).parent.resolve()


def find_common_directory(image_paths: Iterable[str]) -> Path:
    """Return the deepest directory that contains every image."""
    return Path(*_get_common_prefix(get_real_directory(path).parts for path in image_paths))


def format_relative_path(image_path: str, directory: Path) -> str:
    """Return `image_path` relative to `directory`, with forward slashes."""
    absolute_path = get_real_directory(image_path) / Path(image_path).name
    if absolute_path.drive != directory.drive:  # Windows has no relative path between drives
        return absolute_path.as_posix()
    return Path(os.path.relpath(absolute_path, directory)).as_posix()
