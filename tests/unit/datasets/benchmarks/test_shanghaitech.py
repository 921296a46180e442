import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, write_files, write_shanghaitech


def test_samples_are_in_natural_order(tmp_path):
    write_shanghaitech(tmp_path, train=[(BLANK_IMAGE, [(0.5, y)]) for y in range(11)])
    samples = read_dataset(tmp_path).splits["train"]
    assert [sample.points.tolist() for sample in samples] == [[[0.5, y]] for y in range(11)]


def test_default_split_is_test(tmp_path):
    write_shanghaitech(tmp_path, train=[(BLANK_IMAGE, [(1, 1)])], test=[(BLANK_IMAGE, [])])
    split, (sample,) = read_dataset(tmp_path).get_split()
    assert (split, sample.points.shape) == ("test", (0, 2))


def test_unknown_split_is_rejected(tmp_path):
    write_shanghaitech(tmp_path, train=[(BLANK_IMAGE, [])], test=[(BLANK_IMAGE, [])])
    with pytest.raises(DatasetError, match="no split 'val', only train, test"):
        read_dataset(tmp_path).get_split("val")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train_data/images/IMG_2.jpg": BLANK_IMAGE}, "IMG_2.jpg has no label file"),
        ({"train_data/ground-truth/GT_IMG_1.mat": "?"}, "GT_IMG_1.mat: not a ShanghaiTech"),
    ],
)
def test_corrupt_dataset_reports_the_cause(tmp_path, files, message):
    write_shanghaitech(tmp_path, train=[(BLANK_IMAGE, [(1, 1)])])
    with pytest.raises(DatasetError, match=message):
        read_dataset(write_files(tmp_path, files))
