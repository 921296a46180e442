import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, get_names_by_split, read_samples, write_files

ROW = "1 0.5 0.25 0.125 0.25"
BOX = [87.5, 12.5, 112.5, 37.5]


def write_subsets(directory, *names):
    """Write one labeled image per subset, named after the subset."""
    for name in names:
        files = {f"images/{name}/{name}.jpg": BLANK_IMAGE, f"labels/{name}/{name}.txt": ROW}
        write_files(directory, files)
    return directory


@pytest.mark.parametrize(
    ("layout", "split"),
    [("valid/{}", "val"), ("{}/Test2017", "test"), ("{}", "all"), ("{}/day1", "all")],
)
def test_directory_layouts(tmp_path, layout, split):
    images, labels = layout.format("images"), layout.format("labels")
    files = {
        "data.yaml": "names: [dog, head]",
        f"{images}/a.b.jpg": BLANK_IMAGE,
        f"{images}/empty.jpg": BLANK_IMAGE,
        f"{labels}/a.b.txt": f"\ufeff{ROW}\r\n\r\n0 0.1 0.1 0.1 0.1",
    }
    labeled_sample, empty_sample = read_dataset(write_files(tmp_path, files), ["head"]).splits[
        split
    ]
    assert labeled_sample.boxes.tolist() == [BOX]
    assert len(empty_sample.points) == 0


def test_class_names_from_classes_txt(tmp_path):
    files = {"images/a.jpg": BLANK_IMAGE, "labels/a.txt": ROW, "labels/classes.txt": "dog\nhead"}
    (sample,) = read_samples(write_files(tmp_path, files), ["head"])
    assert len(sample.points) == 1


def test_labels_beside_images_with_an_empty_labels_directory(tmp_path):
    (tmp_path / "labels").mkdir()
    write_files(tmp_path, {"images/a.jpg": BLANK_IMAGE, "images/a.txt": ROW})
    assert read_samples(tmp_path)[0].boxes.tolist() == [BOX]


def test_cvat_yolo_1_1_layout(tmp_path):
    files = {
        "obj.names": "dog\nhead",
        "obj.data": "classes = 2",
        "train.txt": "obj_train_data/a.jpg",
    }
    for stem in ("obj_train_data/a", "obj_Validation_data/b"):
        files |= {f"{stem}.jpg": BLANK_IMAGE, f"{stem}.txt": ROW}
    dataset = read_dataset(write_files(tmp_path, files), ["head"])
    assert get_names_by_split(dataset) == {"train": ["a"], "val": ["b"]}
    assert dataset.splits["val"][0].boxes.tolist() == [BOX]


def test_subset_without_a_split_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match=r"subset 'night' .* belongs to no split"):
        read_dataset(write_subsets(tmp_path, "train", "night"))


def test_yaml_assigns_subsets_to_splits(tmp_path):
    config = "names: [a, b]\ntrain: [images/train, images/night]\nval: holdout.txt"
    write_files(write_subsets(tmp_path, "train", "night", "holdout"), {"data.yaml": config})
    expected = {"train": ["night", "train"], "val": ["holdout"]}
    assert get_names_by_split(read_dataset(tmp_path)) == expected


@pytest.mark.parametrize(
    ("row", "config"),
    [
        ("1 0.4375 0.125 0.5625 0.2 0.5 0.375", ""),
        (f"{ROW} 7", ""),
        (f"{ROW} 0.9 0.9", "names: [a, b]\nkpt_shape: [1, 2]"),
    ],
    ids=["polygon", "track", "pose"],
)
def test_row_formats(tmp_path, row, config):
    write_files(tmp_path, {"images/a.jpg": BLANK_IMAGE, "labels/a.txt": row, "data.yaml": config})
    assert read_samples(tmp_path)[0].boxes.tolist() == [BOX]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"labels/a.txt": "\n0 .5 .5"}, "a.txt, line 2: expected"),
        ({"labels/a.txt": "0 50 50 9 9"}, "not pixels"),
        ({"labels/a.txt": "0 nan 0 0 0"}, "not a finite number"),
        ({"labels/a.txt": "0 0 0 0 0".encode("utf-16")}, "not UTF-8"),
        ({"labels/b.txt": ROW}, "b.txt has no image"),
        ({"labels/a.txt": "", "images/a.txt": ROW}, "two label files"),
    ],
)
def test_invalid_labels_report_the_cause(tmp_path, labels, message):
    with pytest.raises(DatasetError, match=message):
        read_dataset(write_files(tmp_path, {"images/a.jpg": BLANK_IMAGE, **labels}))


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["a", "day2/b"], {"all": ["a", "b"]}),
        (["train/a", "valid/b"], {"train": ["a"], "val": ["b"]}),
    ],
)
def test_labels_beside_images_need_no_images_directory(tmp_path, stems, expected):
    for stem in stems:
        write_files(tmp_path, {f"{stem}.jpg": BLANK_IMAGE, f"{stem}.txt": ROW})
    assert get_names_by_split(read_dataset(tmp_path)) == expected


def test_uppercase_suffix_does_not_make_a_negative(tmp_path):
    write_files(tmp_path, {"images/a.jpg": BLANK_IMAGE, "labels/a.TXT": ROW})
    if (tmp_path / "labels/a.txt").exists():
        pytest.skip("the file system ignores case")
    with pytest.raises(DatasetError, match="lowercase suffix"):
        read_dataset(tmp_path)
