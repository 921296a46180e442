import numpy as np
import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, format_voc, read_samples, write_files


@pytest.mark.parametrize("list_names", [("train", "test"), ("Train", "Test")])
def test_split_lists_and_difficult_boxes(tmp_path, list_names):
    files = {
        "JPEGImages/cam.1.jpg": BLANK_IMAGE,
        "JPEGImages/cam.2.png": BLANK_IMAGE,
        "Annotations/cam.1.xml": format_voc(("head", 20, 0), ("head", 0, 1)),
        "Annotations/cam.2.xml": format_voc(),
        f"ImageSets/Main/{list_names[0]}.txt": "\ufeffcam.1\r\n\r\n",
        f"ImageSets/Main/{list_names[1]}.txt": "cam.2",
    }
    splits = read_dataset(write_files(tmp_path, files)).splits
    (train,), (test,) = splits["train"], splits["test"]
    assert (train.points.tolist(), train.boxes.tolist()) == ([[30, 20]], [[20, 10, 40, 30]])
    assert train.ignore_boxes.tolist() == [[0, 10, 40, 30]]
    assert (test.image_path.name, len(test.points)) == ("cam.2.png", 0)


def test_cvat_rotation_is_applied(tmp_path):
    rotation = "<attributes><attribute><name>rotation</name><value>90</value></attribute>"
    xml = format_voc(("head", 0, 0)).replace("</object>", f"{rotation}</attributes></object>")
    (sample,) = read_samples(write_files(tmp_path, {"a.jpg": BLANK_IMAGE, "a.xml": xml}))
    assert np.allclose(sample.boxes, [[10, 0, 30, 40]])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": format_voc()}, "got 0 images"),
        ({"a.jpg": BLANK_IMAGE, "a.xml": "<annotation>"}, r"a.xml: .*line 1"),
        ({"a.jpg": BLANK_IMAGE, "a.xml": format_voc(("head", "x", 0))}, "a.xml, box of object 1"),
    ],
)
def test_invalid_labels_report_the_cause(tmp_path, files, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write_files(tmp_path, files))
