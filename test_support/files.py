"""Building input files and inspecting output files."""

import json
import resource
import shutil
from contextlib import contextmanager

from PIL import Image

from test_support.paths import SAMPLE_IMAGE_PATH


def copy_sample_image(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE_IMAGE_PATH, directory / name)


def write_small_images(directory, *names):
    """Write a downscaled copy of the sample image, which is faster to count, under each name."""
    image = Image.open(SAMPLE_IMAGE_PATH).reduce(8)
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(directory / name, "JPEG")


def read_directory(directory):
    """Return the content of every file, hidden ones included, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextmanager
def limit_file_size(max_bytes):
    """Make writes past `max_bytes` fail, as they do on a full disk."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
