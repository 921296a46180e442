import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, format_voc, read_samples, write_files


@pytest.fixture
def three_class_dataset(tmp_path):
    labels = format_voc(("head", 0, 0), ("helmet", 2, 0), ("dog", 4, 0))
    return write_files(tmp_path, {"a.jpg": BLANK_IMAGE, "a.xml": labels})


def test_several_classes_require_a_selection(three_class_dataset):
    with pytest.raises(DatasetError, match=r"several classes \(dog, head, helmet\)"):
        read_dataset(three_class_dataset)


def test_selected_classes_are_merged(three_class_dataset):
    (sample,) = read_samples(three_class_dataset, ["head", "helmet"])
    assert len(sample.points) == 2


def test_selection_without_any_existing_class_is_rejected(three_class_dataset):
    with pytest.raises(DatasetError, match="no class cat"):
        read_dataset(three_class_dataset, ["cat"])


def test_missing_class_in_a_selection_is_logged(three_class_dataset, caplog):
    (sample,) = read_samples(three_class_dataset, ["head", "hat"])
    assert len(sample.points) == 1
    assert "no class hat" in caplog.text
