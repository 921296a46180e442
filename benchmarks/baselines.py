"""headcount through its public interface, decoding included, beside its baselines' networks alone.

    python -m benchmarks.baselines --yolo yolo11n.onnx --photos ShanghaiTech/part_B/test_data/images

Each option adds a comparison. The two sides alternate, so that drift in machine speed affects both.
On a machine with more than two cores, prefix the command with `taskset -c 0,1`.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import cv2
import numpy as np
import torch
from torchvision.models import mobilenet_v2

import headcount
from benchmarks.timing import measure_process, measure_seconds
from headcount.learn.models.reference.topocount import TopoCountUNet
from headcount.learn.recipe import NetworkRecipe
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import write_video

THREAD_COUNT = 2
ROUND_COUNT = 3
PAN_FRAME_COUNT = 150


def print_comparison(name: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    print(
        f"{name}: {1000 * seconds:.1f} ms; {baseline}: {1000 * baseline_seconds:.1f} ms; "
        f"{baseline_seconds / seconds:.2f}x",
        flush=True,
    )


def measure_median_seconds(function: Callable[[], object], run_count: int) -> float:
    return median(measure_seconds(function) for _ in range(run_count))


def measure_frame_seconds(video_path: Path) -> float:
    readings = []
    return measure_seconds(lambda: readings.extend(headcount.watch(video_path, every=0))) / len(
        readings
    )


def render_pan() -> list[np.ndarray]:
    """Return 768x432 frames in which every pixel moves, so that no region can be skipped."""
    image = cv2.resize(read_image(SAMPLE_IMAGE_PATH), (1120, 768), interpolation=cv2.INTER_AREA)
    offsets = range(0, 2 * PAN_FRAME_COUNT, 2)
    return [image[offset : offset + 432, offset : offset + 768].copy() for offset in offsets]


def compare_with_yolo(model_path: Path) -> None:
    """`model_path` is YOLO11n, exported to ONNX at 640x384. Random weights take the same time."""
    import onnxruntime  # after headcount, which turns off its telemetry

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREAD_COUNT
    session = onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"])
    inputs = {session.get_inputs()[0].name: torch.rand(1, 3, 384, 640).numpy()}
    frames = render_pan()

    def process_frames() -> None:
        for _ in headcount.watch(iter(frames), every=0):
            pass

    with tempfile.TemporaryDirectory() as directory:
        video_path = write_video(Path(directory) / "pan.mp4", frames, 25)
        next(headcount.watch(video_path))
        rounds = [
            (
                measure_median_seconds(lambda: session.run(None, inputs), 30),
                measure_frame_seconds(video_path),
                measure_seconds(process_frames) / len(frames),
            )
            for _ in range(ROUND_COUNT)
        ]
    yolo_seconds, recording_seconds, live_seconds = np.median(rounds, axis=0)
    print_comparison("A changing frame of a recording", recording_seconds, "YOLO11n", yolo_seconds)
    print_comparison("The same as arrays, one at a time", live_seconds, "YOLO11n", yolo_seconds)


def compare_with_unet(image_directory: Path) -> None:
    """The baseline is TopoCount's VGG-16 U-Net with same padding, at 1024x768."""
    recipe = NetworkRecipe(architecture="unet", same_padding=True)
    unet, image_paths = TopoCountUNet(recipe, pretrained=False).eval(), find_images(image_directory)
    unet(torch.rand(1, 3, 256, 256))
    headcount.count(image_paths[0])
    unet_seconds, photo_seconds = [], []
    for round_index in range(ROUND_COUNT):
        unet_seconds.append(measure_seconds(unet, torch.rand(1, 3, 768, 1024)))
        paths = image_paths[round_index::ROUND_COUNT]
        photo_seconds += [measure_seconds(headcount.count, path) for path in paths]
    name = f"File to points, the mean of {len(image_paths)} photos"
    print_comparison(name, mean(photo_seconds), "U-Net", median(unet_seconds))


def compare_with_mpsn(video_path: Path) -> None:
    """The baseline is MPSN's two MobileNetV2 streams to stride 16, at 1000x562."""
    streams = [mobilenet_v2().features[:14].eval() for _ in range(2)]
    image = torch.rand(1, 3, 562, 1000)
    next(headcount.watch(video_path))
    mpsn_seconds = measure_median_seconds(lambda: [stream(image) for stream in streams], 7)
    name = f"A frame of {video_path.name}"
    print_comparison(name, measure_frame_seconds(video_path), "MPSN", mpsn_seconds)


def compare_cold_start(other_source_directory: Path) -> None:
    """The first round fills Numba's and Python's caches, and is not counted."""
    commands = [
        ["env", f"PYTHONPATH={directory}", sys.executable, "-m", "headcount", "count"]
        for directory in (Path(headcount.__file__).parents[1], other_source_directory)
    ]
    rounds = [
        [measure_process(*command, SAMPLE_IMAGE_PATH).seconds for command in commands]
        for _ in range(8)
    ]
    seconds, other_seconds = np.median(rounds[1:], axis=0)
    print_comparison("The count command", seconds, "the other version", other_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    comparisons = {
        "yolo": (compare_with_yolo, "the exported YOLO11n file"),
        "photos": (compare_with_unet, "a directory of photos"),
        "video": (compare_with_mpsn, "a recording"),
        "release": (compare_cold_start, "the src directory of another version"),
    }
    for name, (_, help_text) in comparisons.items():
        parser.add_argument(f"--{name}", type=Path, help=help_text)
    arguments = vars(parser.parse_args())
    if not any(arguments.values()):
        parser.error("expected at least one option")
    torch.set_num_threads(THREAD_COUNT)
    torch.set_grad_enabled(False)
    for name, (compare, _) in comparisons.items():
        if arguments[name]:
            compare(arguments[name])


if __name__ == "__main__":
    main()
