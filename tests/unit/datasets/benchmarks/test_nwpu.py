import numpy as np

from headcount.datasets import read_dataset
from headcount.evaluation import Prediction, evaluate_samples
from test_support.datasets import read_samples, write_nwpu


def test_default_split_is_val_with_radii_from_boxes(tmp_path):
    split, samples = read_dataset(write_nwpu(tmp_path)).get_split()
    assert (split, samples[0].sigmas.tolist()) == ("val", [[5, 7], [20, 29]])


def test_recall_is_reported_per_area_level(tmp_path):
    samples = read_samples(write_nwpu(tmp_path))
    metrics = evaluate_samples(samples, lambda _: Prediction(np.array([[115.0, 50]])), True)
    assert [metrics[f"recall_large_{key}"] for key in ("area1", "area3", "areas")] == [0, 1, 0.5]
    assert (metrics["recall_small"], metrics["precision_large"]) == (0, 0.5)
