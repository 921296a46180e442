"""Compare the video model's time and count error with those of `facebook/detr-resnet-50`.

    python -m benchmarks.detr IMAGE_COUNT DATASET...

Both count the same evenly spaced test images on two threads, decoding included. DETR detects whole
people at its default input size, with the threshold that minimizes its count error on
IMAGE_COUNT / 3 training images.
"""

import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoImageProcessor, DetrForObjectDetection

from headcount.datasets import Sample, read_dataset
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import load_predictor
from headcount.media.image.reader import read_image

BASELINE_MODEL_ID = "facebook/detr-resnet-50"
SCORE_THRESHOLDS = np.arange(0.1, 1, 0.05)


def select_evenly_spaced(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: max(1, len(samples) // count)][:count]


def main(image_count: int, dataset_paths: list[Path]) -> None:
    torch.set_num_threads(2)
    torch.set_grad_enabled(False)
    processor = AutoImageProcessor.from_pretrained(BASELINE_MODEL_ID)
    detr = DetrForObjectDetection.from_pretrained(BASELINE_MODEL_ID)
    predict = create_model_predictor(load_predictor("video", threads=2))

    def count_per_threshold(sample: Sample) -> NDArray[np.int64]:
        inputs = processor(read_image(sample.require_image_path()), return_tensors="pt")
        scores = detr(**inputs).logits[0].softmax(dim=1)[:, detr.config.label2id["person"]].numpy()
        return (scores[:, None] > SCORE_THRESHOLDS).sum(axis=0)

    for dataset in map(read_dataset, dataset_paths):
        calibration_samples = select_evenly_spaced(
            dataset.get_split("train")[1], math.ceil(image_count / 3)
        )
        best_index = np.argmin(
            sum(
                abs(count_per_threshold(sample) - len(sample.points))
                for sample in calibration_samples
            )
        )
        test_samples = select_evenly_spaced(dataset.get_split("test")[1], image_count)
        count_functions = {
            BASELINE_MODEL_ID: lambda sample, index=best_index: count_per_threshold(sample)[index],
            "headcount": lambda sample: predict(sample).count,
        }
        for name, count_people in count_functions.items():
            start_time = time.perf_counter()
            mae = np.mean(
                [abs(count_people(sample) - len(sample.points)) for sample in test_samples]
            )
            milliseconds = 1000 * (time.perf_counter() - start_time) / len(test_samples)
            print(f"{dataset.name:12} {name:24} MAE {mae:5.2f} {milliseconds:6.0f} ms per image")


if __name__ == "__main__":
    main(int(sys.argv[1]), [*map(Path, sys.argv[2:])])
