"""Peak memory and CPU time of `count --merge` on 12-megapixel photos and on 4K pans.

python -m benchmarks.merge_resources ShanghaiTech/part_B/train_data/images \\
    [--photos 5 10 20] [--seconds 15 30 60] [COUNT OPTIONS]

The scene is a collage of distinct photos at their own resolution. The photos are a grid with 30%
overlap. The pan is 30 fps H.264, and moves an eighth of a frame per second; after 30 s it returns.
"""

import argparse
import json
import math
import resource
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.timing import measure_process
from test_support.paths import HEADCOUNT_COMMAND

TILE_WIDTH, TILE_HEIGHT, TILES_PER_ROW = 1024, 768, 20
PHOTO_WIDTH, PHOTO_HEIGHT, PHOTOS_PER_ROW, PHOTO_STEP = 4000, 3000, 5, 0.7
FRAME_WIDTH, FRAME_HEIGHT, FPS, PIXELS_PER_FRAME, TURN_SECONDS = 3840, 2160, 30, 16, 30


def crop_collage(tile_paths, left, top, width, height):
    crop = Image.new("RGB", (width, height))
    for row in range(top // TILE_HEIGHT, math.ceil((top + height) / TILE_HEIGHT)):
        for column in range(left // TILE_WIDTH, math.ceil((left + width) / TILE_WIDTH)):
            tile = Image.open(tile_paths[row * TILES_PER_ROW + column])
            position = column * TILE_WIDTH - left, row * TILE_HEIGHT - top
            crop.paste(tile.resize((TILE_WIDTH, TILE_HEIGHT)), position)
    return crop


def write_photos(tile_paths, photo_count, directory):
    paths = [directory / f"{index}.jpg" for index in range(photo_count)]
    for index, path in enumerate(paths):
        row, column = divmod(index, PHOTOS_PER_ROW)
        origin = round(column * PHOTO_STEP * PHOTO_WIDTH), round(row * PHOTO_STEP * PHOTO_HEIGHT)
        crop_collage(tile_paths, *origin, PHOTO_WIDTH, PHOTO_HEIGHT).save(path, quality=90)
    return paths


def write_pan(tile_paths, seconds, path):
    turn_index = TURN_SECONDS * FPS
    width = FRAME_WIDTH + PIXELS_PER_FRAME * min(seconds * FPS, turn_index)
    strip = np.asarray(crop_collage(tile_paths, 0, 0, width, FRAME_HEIGHT))
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = FRAME_WIDTH, FRAME_HEIGHT
        for index in range(seconds * FPS):
            left = PIXELS_PER_FRAME * (turn_index - abs(index % (2 * turn_index) - turn_index))
            image = np.ascontiguousarray(strip[:, left : left + FRAME_WIDTH])
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = index, Fraction(1, FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_merge(label, paths, options, directory):
    start_seconds = get_child_cpu_seconds()
    outputs = "--format=jsonl", "--overlay", directory, "--record", directory / "record.html"
    result = measure_process(*HEADCOUNT_COMMAND, "count", *paths, "--merge", *outputs, *options)
    total = json.loads(result.stdout_lines[-1])
    print(
        f"{label}: {total['count']:,} people in {len(total['views'])} views, "
        f"{result.seconds:.0f} s, {get_child_cpu_seconds() - start_seconds:.0f} CPU s, "
        f"peak memory {result.peak_megabytes / 1000:.2f} GB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--photos", type=int, nargs="*", default=[5, 10, 20])
    parser.add_argument("--seconds", type=int, nargs="*", default=[15, 30, 60])
    arguments, options = parser.parse_known_args()
    tile_paths = sorted(arguments.images.glob("*.jpg"))
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        photo_paths = write_photos(tile_paths, max(arguments.photos, default=0), directory)
        for photo_count in arguments.photos:
            measure_merge(f"{photo_count} photos", photo_paths[:photo_count], options, directory)
        for seconds in arguments.seconds:
            path = write_pan(tile_paths, seconds, directory / "pan.mp4")
            measure_merge(f"{seconds} s pan", [path], options, directory)


if __name__ == "__main__":
    main()
