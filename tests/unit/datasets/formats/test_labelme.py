import pytest

from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, read_samples, write_files


def make_shape(shape_type, points, group_id=None):
    return {"label": "cell", "shape_type": shape_type, "points": points, "group_id": group_id}


def read_shapes(directory, *shapes):
    labels = {"shapes": shapes, "imagePath": "unlabeled.jpg", "imageData": None}
    write_files(directory, {"a.jpg": BLANK_IMAGE, "a.json": labels, "unlabeled.jpg": BLANK_IMAGE})
    (sample,) = read_samples(directory)
    return sample


def test_matching_stem_overrides_a_stale_image_path(tmp_path):
    assert read_shapes(tmp_path).name == "a"


def test_shapes_become_bounding_boxes(tmp_path):
    rectangle = make_shape("rectangle", [[30, 40], [10, 20]])
    sample = read_shapes(tmp_path, rectangle, make_shape("circle", [[50, 50], [53, 54]]))
    assert sample.boxes.tolist() == [[10, 20, 30, 40], [45, 45, 55, 55]]


def test_shapes_with_one_group_id_are_one_object(tmp_path):
    sample = read_shapes(
        tmp_path,
        make_shape("polygon", [[10, 10], [20, 10], [15, 20]], group_id=0),
        make_shape("polygon", [[25, 10], [35, 10], [30, 30]], group_id=0),
        make_shape("rectangle", [[50, 50], [60, 60]], group_id=1),
        make_shape("point", [[55, 52]], group_id=1),
    )
    assert sample.boxes.tolist() == [[10, 10, 35, 30], [50, 50, 60, 60]]


def test_points_with_one_group_id_are_rejected(tmp_path):
    with pytest.raises(DatasetError, match=r"2 points .* share group_id 1"):
        read_shapes(tmp_path, *(make_shape("point", [[x, 5]], group_id=1) for x in (5, 50)))
