"""Accuracy on the subsets that a dataset's mean hides: small groups, large heads, upscaled images.

python -m benchmarks.scenes MODEL DATASET... [--split SPLIT] [--enlarge STEP]
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import headcount
from headcount.core.box_ops import compute_box_areas, compute_containment_mask
from headcount.datasets import Sample, read_dataset
from headcount.evaluation import SamplePredictor, evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import load_predictor

LARGE_HEAD_PIXELS, SMALL_HEAD_PIXELS = 100, 40
COUNT_RANGES = ((1, 9), (10, 25))
UPSCALE_FACTOR = 4


def print_small_group_metrics(samples: list[Sample], predict: SamplePredictor) -> None:
    for min_count, max_count in COUNT_RANGES:
        if subset := [sample for sample in samples if min_count <= len(sample.points) <= max_count]:
            metrics = evaluate_samples(subset, predict, core_metrics_only=True)
            print(
                f"  {len(subset)} images of {min_count} to {max_count} people: "
                f"NMAE {metrics['nmae']:.3f}, within one {metrics['within_one']:.2f}"
            )


def print_large_head_recall(samples: list[Sample], predict: SamplePredictor) -> None:
    """A head is recalled if a maximum matching assigns it a predicted point inside its box."""
    all_matches, mixed_size_matches = [], []
    for sample in samples:
        if sample.boxes is None:
            continue
        head_sizes = np.sqrt(compute_box_areas(sample.boxes))
        if (is_large := head_sizes > LARGE_HEAD_PIXELS).any():
            points = predict(sample).points
            containment = [compute_containment_mask(points, box[None]) for box in sample.boxes]
            is_matched = maximum_bipartite_matching(csr_array(containment), "column") >= 0
            all_matches.extend(is_matched[is_large])
            if (head_sizes < SMALL_HEAD_PIXELS).any():
                mixed_size_matches.extend(is_matched[is_large])
    for suffix, matches in (("", all_matches), (" beside small ones", mixed_size_matches)):
        if matches:
            print(
                f"  {len(matches)} heads over {LARGE_HEAD_PIXELS} px{suffix}: "
                f"recall {np.mean(matches):.3f}"
            )


def print_upscaling_sensitivity(samples: list[Sample], model: str) -> None:
    relative_changes = []
    for sample in samples:
        image = Image.open(sample.require_image_path()).convert("RGB")
        upscaled_size = (UPSCALE_FACTOR * image.width, UPSCALE_FACTOR * image.height)
        upscaled_image = image.resize(upscaled_size, Image.Resampling.BICUBIC)
        original_count = len(headcount.count(image, model))
        upscaled_count = len(headcount.count(upscaled_image, model))
        relative_changes.append(abs(upscaled_count - original_count) / max(original_count, 1))
    print(
        f"  {len(samples)} images upscaled {UPSCALE_FACTOR}x: "
        f"counts change by {np.mean(relative_changes):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--split")
    parser.add_argument("--enlarge", type=int, metavar="STEP", help="upscale every STEP-th image")
    arguments = parser.parse_args()
    predict = cache(create_model_predictor(load_predictor(arguments.model)))
    for dataset in map(read_dataset, arguments.datasets):
        split_name, samples = dataset.get_split(arguments.split)
        print(f"{dataset.name}, {split_name}")
        print_small_group_metrics(samples, predict)
        print_large_head_recall(samples, predict)
        if arguments.enlarge:
            print_upscaling_sensitivity(samples[:: arguments.enlarge], arguments.model)


if __name__ == "__main__":
    main()
