import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, write_files, write_ucf


def test_qnrf_is_recognized_by_its_directory_name(tmp_path):
    images = {f"{split}/img_0001": (BLANK_IMAGE, [(4, 3)]) for split in ("Train", "Test")}
    dataset = read_dataset(write_ucf(tmp_path / "UCF-QNRF_ECCV18", images))
    assert (dataset.name, dataset.get_split()[0]) == ("UCF-QNRF", "test")


def test_image_without_a_label_file_is_rejected(tmp_path):
    write_files(write_ucf(tmp_path, {1: (BLANK_IMAGE, [(4, 3)])}), {"7.jpg": BLANK_IMAGE})
    with pytest.raises(DatasetError, match=r"7\.jpg has no label"):
        read_dataset(tmp_path)
