"""Choosing names for the overlay and maps of each input image."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from headcount.media.image.writer import is_generated_image

JPEG_OVERLAY_SUFFIX = ".overlay.jpg"
PNG_OVERLAY_SUFFIX = ".overlay.png"
_OVERLAY_SUFFIXES = (JPEG_OVERLAY_SUFFIX, PNG_OVERLAY_SUFFIX)
_MAP_SUFFIXES = (".likelihood.png", ".mask.png", ".density.png")
_BACKUP_INFIX = re.compile(r"\.previous[0-9]+(?=\.\w+$)")


def has_output_name(name: str) -> bool:
    """Whether `name` is that of an overlay or a map, or of a backup of one."""
    return _BACKUP_INFIX.sub("", name).endswith(_OVERLAY_SUFFIXES + _MAP_SUFFIXES)


def is_generated_output(path: Path) -> bool:
    return has_output_name(path.name) and is_generated_image(path)


class OutputStemAllocator:
    """Allocates stems whose files collide with no input, other output, or file of the user's."""

    def __init__(
        self,
        input_paths: Iterable[str],
        overlay_directory: Path | None,
        maps_directory: Path | None,
    ) -> None:
        self._outputs = [
            (directory, suffix)
            for directory, suffixes in (
                (overlay_directory, _OVERLAY_SUFFIXES),
                (maps_directory, _MAP_SUFFIXES),
            )
            if directory
            for suffix in suffixes
        ]
        self._reserved_paths = set(map(_normalize_path, input_paths)) if self._outputs else set()
        # Resuming each iterator keeps the time linear when many inputs share a name.
        self._candidate_stems: dict[Path, Iterator[Path]] = {}

    def allocate_stem(self, relative_path: Path) -> Path:
        """Return `relative_path` without its suffix, plus `-2`, `-3`, ... if that is in use."""
        candidates = self._candidate_stems.setdefault(relative_path, _generate_stems(relative_path))
        while True:
            stem = next(candidates)
            paths = [Path(f"{directory / stem}{suffix}") for directory, suffix in self._outputs]
            if all(map(self._is_available, paths)):
                self._reserved_paths.update(map(_normalize_path, paths))
                return stem

    def _is_available(self, path: Path) -> bool:
        if _normalize_path(path) in self._reserved_paths:
            return False
        return not os.path.lexists(path) or is_generated_image(path)


def _generate_stems(path: Path) -> Iterator[Path]:
    yield path.parent / (path.stem or "photo")
    yield from (path.parent / f"{path.stem}-{index}" for index in itertools.count(2))


def _normalize_path(path: str | Path) -> str:
    """The result is equal for paths that any common file system treats as the same file."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
