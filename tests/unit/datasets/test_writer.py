import json
from xml.etree import ElementTree

import numpy as np
import pytest

from headcount.core.results import People
from headcount.datasets.writer import open_points_writer
from headcount.errors import UsageError
from test_support.datasets import (
    BLANK_IMAGE,
    read_samples,
    write_files,
)

POINTS = np.array([[10.5, 20], [150.25, 40]])


def write_points_file(path, image_paths):
    """Write `POINTS` for the first image, and no points for the others."""
    with open_points_writer(path, [str(image_path) for image_path in image_paths]) as write_points:
        for index, image_path in enumerate(image_paths):
            points = POINTS[:0] if index else POINTS
            people = People(points, np.ones(len(points)), width=200, height=100, count_range=None)
            write_points(str(image_path), people)


@pytest.mark.parametrize("suffix", [".csv", ".xml", ".json"])
@pytest.mark.parametrize("output_directory", [".", "in", "out"])
def test_written_points_are_read_back(tmp_path, suffix, output_directory):
    names = ["in/=é & <b>#1.jpg", "in/empty.png"]
    write_files(tmp_path, dict.fromkeys([*names, "overlays/empty.png"], BLANK_IMAGE))
    path = tmp_path / output_directory / f"dots{suffix}"
    write_points_file(path, [tmp_path / name for name in names])
    # Submitting a prediction in Label Studio turns it into an annotation.
    path.write_text(path.read_text("utf-8").replace('"predictions"', '"annotations"'), "utf-8")
    crowd_sample, empty_sample = read_samples(path)
    assert [crowd_sample.image_path, empty_sample.image_path] == [tmp_path / name for name in names]
    assert np.allclose(crowd_sample.points, POINTS, atol=0.01)
    assert len(empty_sample.points) == 0


def test_edited_file_is_kept_once(tmp_path):
    write_files(tmp_path, {"dots.csv": "corrected"})
    for _ in range(2):
        write_points_file(tmp_path / "dots.csv", [tmp_path / "a.jpg"])
    assert [path.read_text() for path in tmp_path.glob("dots.previous*")] == ["corrected"]


def match_cvat_frame(image, frame_names):
    """Apply CVAT's import rule: match by name without suffix, or else use `id` as the index."""
    frames = sorted(frame_names)
    frames_by_stem = {name.rpartition(".")[0]: name for name in frames}
    fallback = dict(enumerate(frames)).get(int(image.get("id")))
    return frames_by_stem.get(image.get("name").rpartition(".")[0], fallback)


@pytest.mark.parametrize(
    ("task_prefix", "expected"), [("", ["img2.jpg", "img10.jpg"]), ("archive/", [None, None])]
)
def test_cvat_imports_into_the_right_image_or_fails(tmp_path, task_prefix, expected):
    names = ["img2.jpg", "img10.jpg"]
    write_points_file(tmp_path / "dots.xml", [tmp_path / "photos" / name for name in names])
    images = ElementTree.parse(tmp_path / "dots.xml").findall("image")
    frame_names = [task_prefix + name for name in names]
    assert [match_cvat_frame(image, frame_names) for image in images] == expected


def test_names_that_cvat_cannot_distinguish_are_rejected(tmp_path):
    with pytest.raises(UsageError, match=r"a\.jpg from .*a\.png"):
        write_points_file(tmp_path / "dots.xml", [tmp_path / "a.jpg", tmp_path / "a.png"])


@pytest.mark.parametrize("output_name", ["dots.json", "photos/dots.json", "out/dots.json"])
def test_label_studio_urls_are_in_a_subdirectory_of_the_document_root(tmp_path, output_name):
    write_points_file(tmp_path / output_name, [tmp_path / "photos/a.jpg"])
    (task,) = json.loads((tmp_path / output_name).read_text())
    assert task["data"]["image"] == "/data/local-files/?d=photos/a.jpg"
