import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import read_samples, write_files


@pytest.fixture
def idl_directory(tmp_path):
    text = (
        '\ufeff"a/10.png": (10.0, 20.0, 36.0, 47.0):0.5, (120, 111, 100, 90);\r\n\r\n'
        '"a/9.png";\r\n"b (2)/1.png": (1, 2, 3, 4).'
    )
    return write_files(tmp_path, {"x_test.idl": text, "x_train.idl": '"c/1.png";'})


@pytest.mark.parametrize("dataset_name", [".", "x_test.idl"])
def test_empty_frames_scores_and_swapped_corners(idl_directory, dataset_name):
    boxes = [sample.boxes.tolist() for sample in read_samples(idl_directory / dataset_name)]
    assert boxes == [[], [[10, 20, 36, 47], [100, 90, 120, 111]], [[1, 2, 3, 4]]]


def test_frames_are_linked_per_directory(idl_directory):
    previous_paths = [sample.previous_image_path for sample in read_samples(idl_directory)]
    assert previous_paths == [None, idl_directory / "a/9.png", None]


@pytest.mark.parametrize(
    "line", ['"a.png": (1, 2, 3);', "a.png: (1, 2, 3, 4);", '"a.png": (1, 2, 3,']
)
def test_invalid_record_reports_its_line(tmp_path, line):
    with pytest.raises(DatasetError, match=r"x\.idl, line 2"):
        read_dataset(write_files(tmp_path, {"x.idl": f'"b.png";\n{line}'}))
