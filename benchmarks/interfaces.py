"""Time and memory of every public interface, on an input and on one ten times as large.

    python -m benchmarks.interfaces IMAGE_DIRECTORY CLIP [--size 0.1] [--only NAME...]

At size 1, the larger inputs are 1,000 images and an hour of 1080p video.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

import headcount
from benchmarks.timing import (
    ProcessMeasurement,
    measure_process,
    measure_seconds,
    write_looped_video,
)
from headcount.datasets.formats.nwpu_text import format_submission_line
from headcount.media.file_discovery import find_images
from test_support.paths import HEADCOUNT_COMMAND
from test_support.rooms import write_video
from test_support.service import run_service

FRAME_RATE = 25
MAX_IMAGE_COUNT = 1000
MAX_VIDEO_SECONDS = 3600


@dataclass
class BenchmarkInputs:
    image_paths: list[Path]
    clip_path: Path
    size_factor: float
    temporary_directory: Path

    def compute_input_sizes(self, max_size: int) -> tuple[int, int]:
        """Return a small size and ten times that, which is about `max_size * size_factor`."""
        small_size = max(1, round(max_size * self.size_factor / 10))
        return small_size, 10 * small_size

    def create_image_directory(self, image_count: int) -> Path:
        directory = self.temporary_directory / f"{image_count}-images"
        if not directory.exists():
            directory.mkdir()
            for index, path in enumerate(islice(cycle(self.image_paths), image_count)):
                (directory / f"{index}{path.suffix}").symlink_to(path.absolute())
        return directory

    def write_tiles_and_mosaic(self) -> list[Path]:
        """Return the paths of ten 1024x768 images, followed by that of their 5x2 mosaic."""
        tiles = [
            Image.open(path).convert("RGB").resize((1024, 768)) for path in self.image_paths[:10]
        ]
        mosaic = Image.fromarray(np.vstack([np.hstack(tiles[:5]), np.hstack(tiles[5:])]))
        paths = [self.temporary_directory / f"{index}.jpg" for index in range(11)]
        for path, image in zip(paths, [*tiles, mosaic], strict=True):
            image.save(path, quality=92)
        return paths


def format_scaling(unit: str, measurements: dict[int, ProcessMeasurement]) -> str:
    """`measurements` has two entries by input size, the smaller first."""
    small_run, large_run = measurements.values()
    summaries = [
        f"{size:,} {unit} {measurement.seconds:.1f} s, {measurement.peak_megabytes:.0f} MB"
        for size, measurement in measurements.items()
    ]
    return f"{'; '.join(summaries)}: {large_run.seconds / small_run.seconds:.1f}x"


def measure_pixel_scaling(count_image: Callable[[Path], object], inputs: BenchmarkInputs) -> str:
    """Take each image's minimum of three rounds, which excludes loading the model."""
    paths = inputs.write_tiles_and_mosaic()
    rounds = [[measure_seconds(count_image, path) for path in paths] for _ in range(3)]
    *tile_seconds, mosaic_seconds = np.min(rounds, axis=0)
    mean_tile_seconds = np.mean(tile_seconds)
    return (
        f"0.8 megapixels {mean_tile_seconds:.3f} s; 7.9 megapixels {mosaic_seconds:.2f} s: "
        f"{mosaic_seconds / mean_tile_seconds:.1f}x"
    )


def measure_cold_start(inputs: BenchmarkInputs) -> str:
    commands = (
        [sys.executable, "-c", "import headcount, numpy, numba, onnxruntime"],
        [*HEADCOUNT_COMMAND, "count", inputs.image_paths[0]],
        [*HEADCOUNT_COMMAND, "--help"],
    )
    rounds = [[measure_process(*command).seconds for command in commands] for _ in range(8)]
    import_seconds, count_seconds, help_seconds = np.median(rounds[1:], axis=0)
    return (
        f"imports {import_seconds:.2f} s; count {count_seconds:.2f} s: "
        f"{count_seconds / import_seconds:.1f}x; --help {help_seconds:.2f} s"
    )


def measure_python_api(inputs: BenchmarkInputs) -> str:
    return measure_pixel_scaling(headcount.count, inputs)


def measure_upload(inputs: BenchmarkInputs) -> str:
    with run_service(inputs.temporary_directory, use_fake_predictor=False) as service:

        def post_image(path: Path) -> None:
            service.post("/api/count", content=path.read_bytes()).raise_for_status()

        return measure_pixel_scaling(post_image, inputs)


def measure_count_command(inputs: BenchmarkInputs) -> str:
    command = [*HEADCOUNT_COMMAND, "count", "--format=jsonl"]
    measurements = {
        image_count: measure_process(*command, inputs.create_image_directory(image_count))
        for image_count in inputs.compute_input_sizes(MAX_IMAGE_COUNT)
    }
    return format_scaling("images", measurements)


def measure_watch_command(inputs: BenchmarkInputs) -> str:
    with av.open(inputs.clip_path) as container:
        frames = islice(container.decode(video=0), 4 * FRAME_RATE, 6 * FRAME_RATE)
        images = [frame.to_ndarray(width=1920, height=1080, format="rgb24") for frame in frames]
    segment_path = write_video(inputs.temporary_directory / "segment.mp4", images, FRAME_RATE)
    measurements = {}
    for seconds in inputs.compute_input_sizes(MAX_VIDEO_SECONDS):
        path = inputs.temporary_directory / f"{seconds}.mp4"
        write_looped_video(segment_path, seconds * FRAME_RATE, path)
        measurements[seconds] = measure_process(*HEADCOUNT_COMMAND, "watch", path, "--format=jsonl")
    return format_scaling("s of 1080p", measurements)


def measure_evaluate_command(inputs: BenchmarkInputs) -> str:
    """Every metric of one image, whose predictions are its heads with Gaussian noise."""
    rng, measurements = np.random.default_rng(0), {}
    ground_truth_path = inputs.temporary_directory / "ground-truth.txt"
    predictions_path = inputs.temporary_directory / "predictions.txt"
    command = [*HEADCOUNT_COMMAND, "evaluate", ground_truth_path, "--predictions", predictions_path]
    for head_count in (20_000, 200_000):
        head_points = rng.random((head_count, 2)) * 15 * head_count**0.5
        # NWPU-Crowd's columns: x, y, the small and large match radius, and the area level.
        annotations = np.hstack([head_points, np.tile([4, 8, 1], (head_count, 1))]).astype(int)
        ground_truth_path.write_text(" ".join(map(str, [1, head_count, *annotations.flat])))
        predicted_points = abs(head_points + rng.normal(0, 4, head_points.shape))
        predictions_path.write_text(format_submission_line("1", predicted_points))
        measurements[head_count] = min(measure_process(*command) for _ in range(2))
    return format_scaling("heads", measurements)


def measure_batch_command(inputs: BenchmarkInputs) -> str:
    _, image_count = inputs.compute_input_sizes(MAX_IMAGE_COUNT)
    command = [*HEADCOUNT_COMMAND, "batch", "count", inputs.create_image_directory(image_count)]
    seconds = {}
    for worker_count in (1, 2):
        output_directory = inputs.temporary_directory / f"results-{worker_count}"
        options = ["--workers", worker_count, "--out", output_directory]
        seconds[worker_count] = measure_process(*command, *options).seconds
    return (
        f"{image_count:,} images, one worker {seconds[1]:.1f} s; two {seconds[2]:.1f} s: "
        f"{seconds[1] / seconds[2]:.2f}x"
    )


BENCHMARKS = {
    "cold": measure_cold_start,
    "api": measure_python_api,
    "upload": measure_upload,
    "count": measure_count_command,
    "watch": measure_watch_command,
    "evaluate": measure_evaluate_command,
    "batch": measure_batch_command,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_directory", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--size", type=float, default=1)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments = parser.parse_args()
    image_paths = find_images(arguments.image_directory)
    with tempfile.TemporaryDirectory() as directory:
        inputs = BenchmarkInputs(image_paths, arguments.clip, arguments.size, Path(directory))
        for name in arguments.only:
            print(f"{name:9} {BENCHMARKS[name](inputs)}", flush=True)


if __name__ == "__main__":
    main()
