import numpy as np
import pytest

from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, read_samples, write_files

BOX = [10, 20, 40, 60]
MASK = {"iscrowd": 1, "segmentation": {"counts": [0, 20000], "size": [100, 200]}}


def make_coco(*annotations, file_name="a.jpg"):
    defaults = {"image_id": "a", "category_id": 1, "bbox": [10, 20, 30, 40]}
    return {
        "images": [{"id": "a", "file_name": file_name, "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "head"}, {"id": 2, "name": "hat"}],
        "annotations": [defaults | annotation for annotation in annotations],
    }


def read_coco(directory, coco, is_sequence=False):
    name = "annotations/instances.json"
    write_files(directory, {"images/a.jpg": BLANK_IMAGE, "images/b.jpg": BLANK_IMAGE, name: coco})
    return read_samples(directory / name, ["head"], is_sequence)


def test_crowd_box_is_an_ignore_region(tmp_path):
    (sample,) = read_coco(tmp_path, make_coco({}, {"category_id": 2}, MASK))
    assert sample.boxes.tolist() == sample.ignore_boxes.tolist() == [BOX]


def test_images_are_sorted_and_include_negatives(tmp_path):
    coco = make_coco({})
    coco["images"].insert(0, {"id": "b", "file_name": "b.jpg"})
    first, second = read_coco(tmp_path, coco, is_sequence=True)
    assert len(second.points) == 0
    assert second.previous_image_path == first.image_path


def test_different_image_size_is_rejected(tmp_path):
    coco = make_coco({})
    coco["images"][0] |= {"width": 100, "height": 200}
    with pytest.raises(DatasetError, match="EXIF"):
        read_coco(tmp_path, coco)


def test_duplicate_image_id_is_rejected(tmp_path):
    coco = make_coco({})
    coco["images"].append({"id": "a", "file_name": "b.jpg"})
    with pytest.raises(DatasetError, match="ID a appears twice"):
        read_coco(tmp_path, coco)


def test_cvat_mask_is_an_object(tmp_path):
    (sample,) = read_coco(tmp_path, make_coco({}, MASK | {"attributes": {"occluded": False}}))
    assert sample.boxes.tolist() == [BOX, BOX]
    assert len(sample.ignore_boxes) == 0


def test_dataset_of_only_crowd_annotations_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="every annotation is marked iscrowd"):
        read_coco(tmp_path, make_coco(MASK))


def test_cvat_rotation_is_applied(tmp_path):
    (sample,) = read_coco(tmp_path, make_coco({"attributes": {"occluded": False, "rotation": 90}}))
    assert np.allclose(sample.boxes, [[5, 25, 45, 55]])


def test_cvat_subset_directory_is_preferred(tmp_path):
    files = {f"images/{subset}/a.jpg": BLANK_IMAGE for subset in ("Train", "Test")}
    write_files(tmp_path, files | {"annotations/instances_Test.json": make_coco({})})
    (sample,) = read_samples(tmp_path / "annotations/instances_Test.json")
    assert sample.image_path == tmp_path / "images/Test/a.jpg"


@pytest.mark.parametrize(
    "file_name",
    ["images\\1/a.jpg", "../../media/upload/1/0a1b2c3d-a.jpg", "/data/local-files/?d=images/a.jpg"],
)
def test_label_studio_paths_are_resolved(tmp_path, file_name):
    files = {"images/a.jpg": BLANK_IMAGE, "result.json": make_coco({}, file_name=file_name)}
    (sample,) = read_samples(write_files(tmp_path, files) / "result.json")
    assert sample.image_path == tmp_path / "images/a.jpg"


def test_normalized_boxes_are_rejected(tmp_path):
    coco = make_coco({"bbox": [0.1, 0.1, 0.2, 0.2]}, {"bbox": [0.5, 0.5, 0.2, 0.2]})
    with pytest.raises(DatasetError, match="expected pixel coordinates"):
        read_coco(tmp_path, coco)
