"""Add test-split metrics to a model's card, once its weights and settings are final.

python scripts/record_scores.py MODEL.onnx DATASET...
"""

import sys
from pathlib import Path

from headcount.core.filesystem import write_atomically
from headcount.datasets import read_dataset
from headcount.evaluation import evaluate_samples
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import load_predictor
from headcount.learn.export import with_card


def record_scores(model_path: Path, dataset_paths: list[Path]) -> None:
    predictor = load_predictor(model_path)
    scores = dict(predictor.card.scores)
    for dataset in map(read_dataset, dataset_paths):
        split, samples = dataset.get_split()
        metrics = evaluate_samples(samples, create_model_predictor(predictor))
        scores[f"{dataset.name}, {split}"] = metrics
    card = predictor.card.with_updates({"scores": scores})
    with write_atomically(model_path, overwrite=True) as temporary_path:
        temporary_path.write_bytes(with_card(model_path.read_bytes(), card))


if __name__ == "__main__":
    record_scores(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
