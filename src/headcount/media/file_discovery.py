"""Discovery of image and video files, in natural sort order."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".jif", ".mpo", ".apng", ".dib", ".pnm", ".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".3gp", ".ogv"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mxf", ".dav", ".mjpeg", ".mjpg"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".m2t", ".m2v", ".vob", ".y4m", ".3g2", ".qt"}
)


def get_natural_sort_key(path: os.PathLike[str] | str) -> list[str | int]:
    """Return a key that sorts `2.jpg` before `10.jpg`."""
    parts = re.split(r"([0-9]+)", os.fspath(path))
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]


def find_images(directory: Path, on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    return find_files(directory, IMAGE_SUFFIXES, on_error)


def find_files(
    directory: Path, suffixes: Collection[str], on_error: Callable[[OSError], None] | None = None
) -> list[Path]:
    """Search `directory` recursively, skipping hidden entries such as macOS's `._` files.

    The error for a subdirectory that cannot be listed is passed to `on_error`, or else raised.
    """

    def raise_error(error: OSError) -> None:
        raise error

    paths, visited_directories = [], set()
    for parent, subdirectories, file_names in os.walk(
        directory, onerror=on_error or raise_error, followlinks=True
    ):
        real_path = os.path.realpath(parent)
        if real_path in visited_directories:  # symbolic links can form a cycle
            subdirectories.clear()
            continue
        visited_directories.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        paths += [
            Path(parent, name)
            for name in file_names
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes
        ]
    return sorted(paths, key=lambda path: (get_natural_sort_key(path), path))
