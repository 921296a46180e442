import numpy as np
import pytest

from headcount.datasets import read_dataset
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, get_points_by_name, read_samples, write_files


def read_shapes(directory, shapes):
    xml = (
        f'<annotations><image name="a.jpg" width="200" height="100">{shapes}</image></annotations>'
    )
    (sample,) = read_samples(write_files(directory, {"a.jpg": BLANK_IMAGE, "annotations.xml": xml}))
    return sample


def write_video_export(directory, image_names, mode=""):
    """Write three frames, of which frame 1 has a box."""
    box = '<box frame="{}" outside="{}" xtl="1" ytl="2" xbr="3" ybr="4"/>'
    xml = f"""<annotations><meta><task><mode>{mode}</mode><start_frame>0</start_frame>
        <stop_frame>2</stop_frame></task></meta>
        <track label="head">{box.format(1, 0)}{box.format(2, 1)}</track></annotations>"""
    images = {f"images/{name}": BLANK_IMAGE for name in image_names}
    return write_files(directory, images | {"annotations.xml": xml})


@pytest.mark.parametrize("dataset_name", [".", "annotations.xml"])
def test_points_are_read_from_the_file_or_its_directory(tmp_path, dataset_name):
    xml = """<annotations><image name="a.jpg" width="200" height="100"><tag label="day"/>
        <points label="head" points="10.5,20;1200.25,40"/></image>
        <image name="b.jpg" width="200" height="100"/></annotations>"""
    files = {"images/a.jpg": BLANK_IMAGE, "images/b.jpg": BLANK_IMAGE, "annotations.xml": xml}
    samples = read_samples(write_files(tmp_path, files) / dataset_name)
    assert get_points_by_name(samples) == {"a": [[10.5, 20], [1200.25, 40]], "b": []}


@pytest.mark.parametrize(
    ("shape", "expected_box"),
    [
        ('box xtl="30" ytl="45" xbr="70" ybr="55" rotation="90"', [45, 30, 55, 70]),
        ('box xtl="30" ytl="45" xbr="70" ybr="55" rotation="30"', [30.18, 35.67, 69.82, 64.33]),
        ('ellipse cx="50" cy="50" rx="20" ry="5" rotation="90"', [45, 30, 55, 70]),
        ('ellipse cx="50" cy="50" rx="10" ry="10" rotation="45"', [40, 40, 60, 60]),
        ('mask rle="0, 50" left="20" top="30" width="10" height="5"', [20, 30, 30, 35]),
    ],
)
def test_shape_becomes_its_bounding_box(tmp_path, shape, expected_box):
    sample = read_shapes(tmp_path, f'<{shape} label="head"/>')
    assert np.allclose(sample.boxes, [expected_box], atol=0.01)


def test_grouped_polygons_are_one_object(tmp_path):
    polygon = '<polygon label="head" group_id="1" points="{0},0;{0},9;5,5"/>'
    sample = read_shapes(tmp_path, polygon.format(0) + polygon.format(20))
    assert sample.boxes.tolist() == [[0, 0, 20, 9]]


def test_unsupported_shape_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="unsupported shape"):
        read_shapes(tmp_path, '<polyline label="head" points="0,0;9,9"/>')


def test_project_subsets_become_splits(tmp_path):
    image = '<image name="1.jpg" subset="{}" width="200" height="100"/>'
    xml = f"<annotations>{image.format('Train')}{image.format('Test')}</annotations>"
    images = {f"images/{subset}/1.jpg": BLANK_IMAGE for subset in ("Train", "Test")}
    splits = read_dataset(write_files(tmp_path, images | {"annotations.xml": xml})).splits
    directory_names = {split: sample.image_path.parent.name for split, (sample,) in splits.items()}
    assert directory_names == {"train": "Train", "test": "Test"}


def test_video_tracks_give_boxes_per_frame(tmp_path):
    write_video_export(tmp_path, [f"frame_00000{number}.PNG" for number in range(3)])
    assert [sample.boxes.tolist() for sample in read_samples(tmp_path)] == [[], [[1, 2, 3, 4]], []]


def test_deleted_video_frame_is_skipped(tmp_path):
    write_video_export(tmp_path, ["frame_000001.PNG", "frame_000002.PNG"], "interpolation")
    expected = {"frame_000001": [[2, 3]], "frame_000002": []}
    assert get_points_by_name(read_samples(tmp_path)) == expected


def test_missing_annotated_frame_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match="no image frame_000001"):
        read_dataset(write_video_export(tmp_path, ["frame_000000.PNG"], "interpolation"))


def test_video_export_of_an_image_task_uses_lexicographic_order(tmp_path, caplog):
    write_video_export(tmp_path, ["img1.jpg", "img2.jpg", "img10.jpg"], "annotation")
    assert get_points_by_name(read_samples(tmp_path)) == {"img1": [], "img2": [], "img10": [[2, 3]]}
    assert "lexicographic" in caplog.text


def test_video_export_of_an_incomplete_image_task_is_rejected(tmp_path):
    with pytest.raises(DatasetError, match=r"3 frames .* 2 images"):
        read_dataset(write_video_export(tmp_path, ["a.jpg", "b.jpg"], "annotation"))
