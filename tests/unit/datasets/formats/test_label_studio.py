import numpy as np

from test_support.datasets import BLANK_IMAGE, get_points_by_name, read_samples, write_files


def make_task(name, region_type, value):
    region = {"type": region_type, "original_width": 200, "original_height": 100, "value": value}
    url = f"/data/upload/1/0a1b2c3d-{name}"
    return {"data": {"image": url}, "annotations": [{"result": [region]}]}


def read_tasks(directory, tasks):
    files = {"images/a.jpg": BLANK_IMAGE, "images/b.jpg": BLANK_IMAGE, "export.json": tasks}
    return read_samples(write_files(directory, files) / "export.json")


def test_rectangle_rotates_about_its_corner(tmp_path):
    value = {"x": 50, "y": 10, "width": 10, "height": 40, "rotation": 90}
    task = make_task("a.jpg", "rectanglelabels", value | {"rectanglelabels": ["head"]})
    (sample,) = read_tasks(tmp_path, [task])
    assert np.allclose(sample.boxes, [[60, 10, 100, 30]])


def test_polygon_becomes_its_bounding_box(tmp_path):
    value = {"points": [[10, 10], [20, 10], [15, 30]], "polygonlabels": ["head"]}
    (sample,) = read_tasks(tmp_path, [make_task("a.jpg", "polygonlabels", value)])
    assert np.allclose(sample.boxes, [[20, 10, 40, 30]])


def test_skipped_task_is_excluded(tmp_path):
    tasks = [make_task(name, "keypoint", {"x": 50, "y": 10}) for name in ("a.jpg", "b.jpg")]
    tasks[1]["annotations"] = [{"was_cancelled": True, "result": []}]
    assert get_points_by_name(read_tasks(tmp_path, tasks)) == {"a": [[100, 10]]}
