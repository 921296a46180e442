"""Measure the count error on rendered objects after training on 30 labeled images of them.

python -m experiments.own_objects MINUTES [KIND...]
"""

import sys
import tempfile
from pathlib import Path

from headcount.datasets import read_dataset
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import load_predictor
from headcount.learn.engine.train import train
from headcount.learn.recipe import load_recipe
from test_support.objects import OBJECT_KINDS, write_labeled_images


def train_and_evaluate(kind_name: str, minutes: float, directory: Path) -> dict[str, float]:
    kind = OBJECT_KINDS[kind_name]
    train_labels_path = write_labeled_images(directory / "train", kind, range(30))
    test_labels_path = write_labeled_images(directory / "test", kind, range(100, 115))
    _, test_samples = read_dataset(test_labels_path).get_split()
    train([train_labels_path], directory / "model.onnx", load_recipe("own"), minutes=minutes)
    predictor = load_predictor(directory / "model.onnx")
    metrics = evaluate_samples(
        test_samples, create_model_predictor(predictor), core_metrics_only=True
    )
    return {
        "steps": predictor.card.steps - load_predictor().card.steps,
        "error": round(metrics["nae"], 3),
    }


if __name__ == "__main__":
    for name in sys.argv[2:] or OBJECT_KINDS:
        with tempfile.TemporaryDirectory() as directory:
            print(name, train_and_evaluate(name, float(sys.argv[1]), Path(directory)), flush=True)
