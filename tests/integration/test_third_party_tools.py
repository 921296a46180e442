"""Results in supervision, pandas and notebooks."""

import io
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas
import pytest
import supervision
from PIL import Image

import headcount
from headcount.errors import UsageError
from test_support.files import parse_json_lines
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import make_room_image, write_video


@pytest.mark.parametrize("model", ["photo", "video"])
@pytest.mark.parametrize("person_count", [0, 3])
def test_supervision_draws_the_detections(model, person_count):
    image = make_room_image(person_count)
    people = headcount.count(image, model)
    detections = people.to_supervision()
    centers = detections.get_anchors_coordinates(supervision.Position.CENTER)
    assert centers == pytest.approx(people.points, abs=1e-3) and len(centers) == person_count
    annotated_image = supervision.LabelAnnotator().annotate(image.copy(), detections)
    assert (annotated_image != image).any() == bool(person_count)


@pytest.mark.parametrize("model", ["photo", "video"])
@pytest.mark.parametrize("person_count", [0, 3])
def test_dataframe_has_a_row_per_person(model, person_count):
    people = headcount.count(make_room_image(person_count), model)
    table = people.to_dataframe()
    assert np.array_equal(table[["x", "y", "score"]], np.c_[people.points, people.scores])
    assert ("x2" in table) == (model == "video")


def test_dataframe_of_readings_matches_the_command(run_cli, tmp_path):
    video_path = write_video(tmp_path / "a.mp4", [make_room_image(2)] * 12)
    table = pandas.DataFrame(reading.as_json() for reading in headcount.watch(video_path))
    records = parse_json_lines(run_cli("watch", video_path, "--format", "jsonl"))
    assert table.to_dict("records") == records
    assert table["heads"].tolist() == [2, 2, 2]


def test_notebook_shows_the_points_of_an_unpickled_result(sample_image):
    people = pickle.loads(pickle.dumps(headcount.count(SAMPLE_IMAGE_PATH)))
    displayed_image = np.asarray(Image.open(io.BytesIO(people._repr_jpeg_())), int)
    difference = abs(displayed_image - np.asarray(sample_image)).max(axis=2)
    x, y = people.points.astype(int).T
    assert np.median(difference) < 5 and np.median(difference[y, x]) > 60


def test_notebook_shows_no_image_after_the_file_is_deleted(tmp_path):
    people = headcount.count(shutil.copy(SAMPLE_IMAGE_PATH, tmp_path))
    (tmp_path / SAMPLE_IMAGE_PATH.name).unlink()
    assert people._repr_jpeg_() is None


def test_draw_does_not_modify_its_input():
    image = make_room_image().copy()
    assert (np.asarray(headcount.draw(image, headcount.count(image))) != make_room_image()).any()
    assert (image == make_room_image()).all()


def test_draw_refuses_an_image_of_another_size():
    with pytest.raises(UsageError, match="768x432"):
        headcount.draw(SAMPLE_IMAGE_PATH, headcount.count(make_room_image()))


def test_count_imports_no_optional_library():
    program = (
        f"import sys, headcount; headcount.count({str(SAMPLE_IMAGE_PATH)!r}); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pandas", "supervision", "ray", "pyarrow", "torch"} & set(modules)
