"""Add an INT8 graph to a model file, calibrated on the training images of some datasets.

python scripts/quantize_model.py MODEL.onnx DATASET...

Each dataset contributes the same number of images, so list the kinds of scene that the model will
see. The file is replaced. Compare its two graphs with `python -m benchmarks.quantization`.
"""

import sys
from pathlib import Path

import numpy as np

from headcount.core.array_types import ceil_divide
from headcount.core.filesystem import write_atomically
from headcount.datasets import read_dataset
from headcount.learn.engine.quantization import CALIBRATION_IMAGE_COUNT, add_int8_graph


def quantize_model(model_path: Path, dataset_paths: list[Path]) -> None:
    rng, samples = np.random.default_rng(0), []
    count_per_dataset = ceil_divide(CALIBRATION_IMAGE_COUNT, len(dataset_paths))
    for dataset in map(read_dataset, dataset_paths):
        _, split = dataset.get_split("train" if "train" in dataset.splits else None)
        samples += [split[index] for index in rng.permutation(len(split))[:count_per_dataset]]
    content = add_int8_graph(model_path.read_bytes(), samples)
    with write_atomically(model_path, overwrite=True) as temporary_path:
        temporary_path.write_bytes(content)
    print(f"{model_path}: {len(content) / 1e6:.1f} MB, calibrated on {len(samples)} images")


if __name__ == "__main__":
    quantize_model(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
