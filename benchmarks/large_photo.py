"""Memory, time and count of `headcount count` on a 100-megapixel mosaic.

python -m benchmarks.large_photo ShanghaiTech/part_A/test_data/images [COUNT OPTIONS]
"""

import json
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from PIL import Image

import headcount
from benchmarks.timing import measure_process
from test_support.paths import HEADCOUNT_COMMAND

MOSAIC_SIDE, ROW_HEIGHT = 10_000, 625


def write_mosaic(image_directory: Path, output_path: Path) -> int:
    """Fill the mosaic row by row with crops. Return the sum of the crops' counts."""
    images = [Image.open(path) for path in sorted(image_directory.glob("*.jpg"))]
    tall_images = cycle(image for image in images if image.height >= ROW_HEIGHT)
    mosaic, total_count = Image.new("RGB", (MOSAIC_SIDE, MOSAIC_SIDE)), 0
    for top in range(0, MOSAIC_SIDE, ROW_HEIGHT):
        left = 0
        while left < MOSAIC_SIDE:
            image = next(tall_images).convert("RGB")
            crop = image.crop((0, 0, min(image.width, MOSAIC_SIDE - left), ROW_HEIGHT))
            mosaic.paste(crop, (left, top))
            total_count += len(headcount.count(crop))
            left += crop.width
    mosaic.save(output_path, quality=95)
    return total_count


def main(image_directory: Path, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        mosaic_path = Path(directory, "mosaic.jpg")
        expected = write_mosaic(image_directory, mosaic_path)
        result = measure_process(
            *HEADCOUNT_COMMAND, "count", mosaic_path, "--format=jsonl", *options
        )
    actual = json.loads(result.stdout_lines[0])["count"]
    print(f"mosaic {actual:,}, sum of its crops {expected:,}: {actual / expected - 1:+.1%}")
    print(f"{result.seconds:.1f} s, peak memory {result.peak_megabytes / 1000:.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
