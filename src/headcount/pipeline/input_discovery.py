"""Expanding the files and directories given to `count` into one job per image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headcount.errors import PhotoError
from headcount.media.file_discovery import VIDEO_SUFFIXES, find_files, find_images
from headcount.pipeline.output_paths import OutputStemAllocator, is_generated_output


@dataclass(frozen=True)
class ImageJob:
    """One input image. Each output path is a stem plus a suffix such as `.overlay.jpg`."""

    source: str
    overlay_stem: Path | None
    maps_stem: Path | None


def plan_image_jobs(
    paths: Sequence[str], overlay_directory: Path | None, maps_directory: Path | None
) -> tuple[list[ImageJob], dict[str, PhotoError]]:
    """Return a job per image, and an error per directory that is unreadable or has no image."""
    images, directory_errors = discover_images(paths)
    sources = (source for source, _ in images)
    allocator = OutputStemAllocator(sources, overlay_directory, maps_directory)
    jobs = []
    for source, relative_path in images:
        stem = allocator.allocate_stem(relative_path)
        overlay_stem = overlay_directory and overlay_directory / stem
        jobs.append(ImageJob(source, overlay_stem, maps_directory and maps_directory / stem))
    return jobs, directory_errors


def discover_images(paths: Sequence[str]) -> tuple[list[tuple[str, Path]], dict[str, PhotoError]]:
    """Return (source, path relative to an output directory) pairs, and the directory errors."""
    images, errors = [], {}

    def record_error(error: OSError) -> None:
        errors[error.filename] = PhotoError(f"{error.filename}: {error.strerror}")

    for path in paths:
        if not os.path.isdir(path):
            images.append((path, Path(Path(path).name)))
            continue
        relative_paths = [
            image_path.relative_to(path)
            for image_path in find_images(Path(path), record_error)
            if not is_generated_output(image_path)
        ]
        images += [
            (os.path.join(path, relative_path), relative_path) for relative_path in relative_paths
        ]
        if not relative_paths and path not in errors:
            has_videos = find_files(Path(path), VIDEO_SUFFIXES, record_error)
            advice = "; for its video files, use `headcount watch`, or name a pan with --merge"
            errors[path] = PhotoError(
                f"{path}: no photos in this directory{advice if has_videos else ''}"
            )
    return images, errors
