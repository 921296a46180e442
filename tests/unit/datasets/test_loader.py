import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import (
    BLANK_IMAGE,
    format_voc,
    get_points_by_name,
    read_samples,
    write_files,
)


def test_directory_without_labels_is_read_as_negatives(tmp_path):
    write_files(tmp_path, {"a.jpg": BLANK_IMAGE, "README.txt": "Rooms"})
    assert get_points_by_name(read_samples(tmp_path)) == {"a": []}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "contains no labeled images"),
        ({"a.jpg": BLANK_IMAGE, "a.json": "{}"}, "appears to contain labels"),
        ({"extra/a.jpg": BLANK_IMAGE, "extra/a.xml": format_voc()}, "does not start with train"),
    ],
)
def test_unknown_layout_is_rejected(tmp_path, files, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("label_name", "image_directory"), [("labels.csv", "images"), ("mall_gt.mat", "frames")]
)
def test_image_directory_of_a_dataset_is_not_read_as_negatives(
    tmp_path, label_name, image_directory
):
    write_files(tmp_path, {label_name: "", f"{image_directory}/a.jpg": BLANK_IMAGE})
    with pytest.raises(DatasetError, match=r"only the images .* parent directory"):
        read_dataset(tmp_path / image_directory)


@pytest.mark.parametrize("label_format", ["voc", "coco", "labelme"])
def test_directory_per_split_is_read_with_its_splits(tmp_path, label_format):
    coco = {
        "images": [{"id": 0, "file_name": "a.jpg"}],
        "categories": [{"id": 0, "name": "project"}, {"id": 1, "name": "head"}],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [20, 10, 20, 20]}],
    }
    labelme = {"imagePath": "a.jpg", "shapes": [{"label": "head", "points": [[20, 10], [40, 30]]}]}
    labels = {
        "voc": {"a.xml": format_voc(("head", 20, 0))},
        "coco": {"_annotations.coco.json": coco},
        "labelme": {"a.json": labelme},
    }[label_format]
    directory_names = {"train": "train", "val": "valid", "test": "test"}
    for name in directory_names.values():
        write_files(tmp_path / name, {"a.jpg": BLANK_IMAGE, **labels})
    splits = read_dataset(write_files(tmp_path, {"README.roboflow.txt": "Export"})).splits
    assert {
        split: split_sample.image_path.parent.name for split, (split_sample,) in splits.items()
    } == directory_names
    assert all(sample.boxes.tolist() == [[20, 10, 40, 30]] for (sample,) in splits.values())


def test_sequence_links_frames_within_each_directory(tmp_path):
    names = [f"{camera}/{frame}.jpg" for camera in "AB" for frame in (1, 2)]
    rows = "".join(f"C:/old/{name},5,5\n".replace("/", "\\") for name in names)
    write_files(tmp_path, dict.fromkeys(names, BLANK_IMAGE) | {"labels.csv": f"image,x,y\n{rows}"})
    samples = read_samples(tmp_path / "labels.csv", ["head"], is_sequence=True)
    expected = [None, tmp_path / "A/1.jpg", None, tmp_path / "B/1.jpg"]
    assert [sample.previous_image_path for sample in samples] == expected
