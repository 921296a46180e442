"""Building the inputs of batch runs and reading their results."""

from pathlib import Path

from PIL import Image
from pyarrow import parquet

from test_support.rooms import make_room_image


def write_room_images(directory, image_count):
    """Write `0.jpg`, `1.jpg`, ..., each of another height and with up to three people."""
    directory.mkdir(parents=True)
    for index in range(image_count):
        Image.fromarray(make_room_image(index % 4)[: 300 + index]).save(directory / f"{index}.jpg")
    return directory


def read_rows(directory, filesystem=None):
    rows = parquet.read_table(directory, filesystem=filesystem).to_pylist(maps_as_pydicts="strict")
    return sorted(rows, key=lambda row: row["source"])


def read_source_names(directory):
    return [Path(row["source"]).name for row in read_rows(directory)]
