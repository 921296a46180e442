"""The density and the record of separate photos, with the bundled model."""

import csv
import hashlib
import io

import pytest
from PIL import Image

from headcount.inference.loading import BUNDLED_MODELS
from test_support.crowds import make_dense_crowd
from test_support.files import parse_json_lines

ZONES_TOML = """
[[zones]]
name = "Square"
polygon = [[0, 0], [1, 0], [1, 1], [0, 1]]
area_m2 = 40
"""
GROUND_TOML = """
points = [[0, 0], [1, 0], [1, 1], [0, 1]]
distances_m = [10, 10]
camera_height_m = 16
"""


@pytest.fixture(autouse=True)
def photo_path(tmp_path):
    (tmp_path / "zones.toml").write_text(ZONES_TOML)
    (tmp_path / "ground.toml").write_text(GROUND_TOML)
    make_dense_crowd(160, 20).save(tmp_path / "crowd.png")
    return tmp_path / "crowd.png"


def test_zone_area_gives_people_per_m2_in_every_format(run_cli):
    arguments = "count", "crowd.png", "--zones", "zones.toml"
    (record,) = parse_json_lines(run_cli(*arguments, "--format", "jsonl"))
    expected = record["count"] / 40
    assert expected > 0 and record["people_per_m2"] == {"Square": expected}
    (row,) = csv.DictReader(io.StringIO(run_cli(*arguments, "--format", "csv").stdout))
    assert float(row["people_per_m2:Square"]) == expected
    assert float(run_cli(*arguments).stdout.split()[-1]) == expected


def test_ground_points_give_a_density_and_its_map(run_cli, tmp_path):
    arguments = "count", "crowd.png", "--format", "jsonl", "--overlay"
    run_cli(*arguments, "plain")
    (record,) = parse_json_lines(run_cli(*arguments, "map", "--ground", "ground.toml"))
    assert record["density"]["area_m2"] == 81  # heads are a tenth of the way to the camera
    assert record["density"]["count"] == record["count"]
    plain_image, colored_image = (
        Image.open(tmp_path / name / "crowd.overlay.jpg") for name in ("plain", "map")
    )
    assert plain_image.tobytes() != colored_image.tobytes()


def test_record_has_the_count_and_hashes_but_no_directory(run_cli, tmp_path, photo_path):
    result = run_cli("count", photo_path, "--record", "record.html", "--format", "jsonl")
    page = (tmp_path / "record.html").read_text("utf-8")
    assert f"{parse_json_lines(result)[0]['count']} people" in page
    for path in (photo_path, BUNDLED_MODELS["photo"]):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in page
    assert tmp_path.name not in page


def test_record_names_an_unreadable_photo(run_cli, tmp_path):
    run_cli("count", "crowd.png", "missing.jpg", "--record", "record.html", status=1)
    assert "missing.jpg</td><td>unreadable" in (tmp_path / "record.html").read_text("utf-8")


def test_record_path_must_be_html(run_cli):
    result = run_cli("count", "--record", "first.png", "crowd.png", status=2)
    assert "--record expects an .html path" in result.stderr
