"""Accuracy and CPU time of a model's INT8 graph, beside those of its float32 graph.

    python -m benchmarks.quantization MODEL DATASET[:SPLIT[:START:STOP:STEP]]... [--empty DIRECTORY]

`--empty` is a directory of images without people. Both graphs run on one thread.
"""

import argparse
import time
from pathlib import Path

from headcount.datasets import Sample, read_dataset
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import create_predictor, resolve_model_path
from headcount.inference.predictor import Predictor
from headcount.media.file_discovery import find_images
from headcount.media.image.reader import read_image
from headcount.model_card import INT8_GRAPH_KEY, read_metadata

METRIC_NAMES = ("f1_large", "ap50", "mae", "milliseconds")


def read_samples(selector: str) -> list[Sample]:
    path, _, suffix = selector.partition(":")
    split_name, *bounds = suffix.split(":")
    _, samples = read_dataset(Path(path)).get_split(split_name or None)
    return samples[slice(*(int(bound) if bound else None for bound in bounds or [""]))]


def measure_accuracy(predictor: Predictor, samples: list[Sample]) -> dict[str, float]:
    start_time = time.process_time()
    metrics = evaluate_samples(samples, create_model_predictor(predictor), core_metrics_only=True)
    return metrics | {"milliseconds": 1000 * (time.process_time() - start_time) / len(samples)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("datasets", nargs="*")
    parser.add_argument("--empty", type=Path)
    arguments = parser.parse_args()
    content = resolve_model_path(arguments.model).read_bytes()
    if INT8_GRAPH_KEY not in read_metadata(content):
        parser.error(f"{arguments.model} has no INT8 graph; run scripts/quantize_model.py")
    predictors = [create_predictor(content, 1, precision=name) for name in ("float32", "int8")]
    print("Each pair is float32 -> INT8.")
    for selector in arguments.datasets:
        samples = read_samples(selector)
        before, after = (measure_accuracy(predictor, samples) for predictor in predictors)
        pairs = [
            f"{key} {before[key]:.4g} -> {after[key]:.4g}" for key in METRIC_NAMES if key in before
        ]
        print(f"{Path(selector).name}, {len(samples)} images: {'; '.join(pairs)}", flush=True)
    if arguments.empty:
        paths = find_images(arguments.empty)
        zero_counts = [
            sum(len(predictor.count_people(read_image(path))) == 0 for path in paths)
            for predictor in predictors
        ]
        print(f"{len(paths)} empty scenes that count 0: {zero_counts[0]} -> {zero_counts[1]}")


if __name__ == "__main__":
    main()
