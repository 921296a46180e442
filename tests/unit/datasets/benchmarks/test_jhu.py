import numpy as np
import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from headcount.evaluation import Prediction, evaluate_samples
from test_support.datasets import BLANK_IMAGE, read_samples, write_files


@pytest.fixture
def jhu_directory(tmp_path):
    head_counts = {"0001": 0, "0002": 1, "0003": 51, "0004": 501}
    rows = [f"{name},{count},stadium,{int(count == 51)},0\n" for name, count in head_counts.items()]
    files = {"val/image_labels.txt": "".join(rows)}
    for name, count in head_counts.items():
        files[f"val/images/{name}.jpg"] = BLANK_IMAGE
        files[f"val/gt/{name}.txt"] = "20 30 6 8 1 0\n" * count
    return write_files(tmp_path, files)


def test_head_size_gives_box_and_matching_radii(jhu_directory):
    sample = read_samples(jhu_directory)[1]
    assert (sample.boxes.tolist(), sample.sigmas.tolist()) == ([[17, 26, 23, 34]], [[3, 5]])


def test_errors_are_reported_per_category(jhu_directory):
    metrics = evaluate_samples(read_samples(jhu_directory), lambda _: Prediction(np.empty((0, 2))))
    errors = [metrics[f"mae_{category}"] for category in ("low", "medium", "high", "weather")]
    assert errors == [0.5, 51, 501, 51]
    assert metrics["rmse_low"] == pytest.approx(0.5**0.5)


def test_incomplete_row_reports_its_line(jhu_directory):
    with pytest.raises(DatasetError, match=r"0002\.txt, line 1"):
        read_dataset(write_files(jhu_directory, {"val/gt/0002.txt": "20 30"}))
