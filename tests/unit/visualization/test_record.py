import base64
import io
import re

import numpy as np
from PIL import Image

import headcount
from headcount.analytics.corrections import Corrections
from headcount.analytics.ground_plane import GroundPlane
from headcount.analytics.zones import Zones
from headcount.visualization.record import (
    ModelDescription,
    RecordInput,
    create_record_section,
    render_record,
)
from test_support.predictors import make_fake_predictor
from test_support.views import make_people

IMAGE = np.zeros((100, 200, 3), np.uint8)
PEOPLE = make_people([(60, 50), (100, 50), (140, 50)], (200, 100), count_range=(2, 5))
MODEL = ModelDescription("photo", "b" * 64, make_fake_predictor().card)


def render_page(section, name="rally.jpg"):
    return render_record([section], [RecordInput(name, "a" * 64)], MODEL)


def test_record_states_count_range_and_provenance():
    page = render_page(create_record_section("rally.jpg", IMAGE, PEOPLE))
    expected_texts = ["3 people", "range of 2 to 5", "No corrections", "a" * 64, "b" * 64]
    assert [text for text in expected_texts if text not in page] == []
    assert f"headcount {headcount.__version__}" in page


def test_overlay_is_embedded_and_nothing_else_is_referenced():
    page = render_page(create_record_section("rally.jpg", IMAGE, PEOPLE))
    (reference,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    content = base64.b64decode(reference.removeprefix("data:image/jpeg;base64,"))
    overlay = np.asarray(Image.open(io.BytesIO(content)))
    assert overlay[50, 100, 0] > 150 and not IMAGE.any()


def test_corrections_are_stated_beside_the_models_count():
    corrections = Corrections(added=[(10, 80), (20, 80), (30, 80)], removed=[0], moved={1: (9, 9)})
    page = render_page(create_record_section("rally.jpg", IMAGE, PEOPLE, corrections=corrections))
    assert "5 people" in page and "The model counted 3" in page
    assert "<td>3</td><td>1</td><td>1</td>" in page


def test_corrections_made_before_merging_are_stated():
    edits = {"left.jpg": Corrections(removed=[0, 1]), "right.jpg": Corrections()}
    page = render_page(create_record_section("Mosaic", IMAGE, PEOPLE, view_corrections=edits))
    assert "<td>left.jpg</td><td>0</td><td>2</td>" in page
    assert "right.jpg" not in page and "No corrections" not in page


def test_names_stay_text():
    name = "<script>x</script>\udcff.jpg"
    zones = Zones(zones=[{"name": "<script>", "polygon": [[0, 0], [1, 0], [1, 1]], "area_m2": 4}])
    section = create_record_section(
        name, IMAGE, PEOPLE, zones=zones, view_counts={name: 3}, excluded={name: name}
    )
    content = render_page(section, name).encode()
    assert b"<script" not in content and content.count(b"&lt;script&gt;") == 6


def test_small_area_keeps_the_decimal_that_its_mean_density_needs():
    corners = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]
    ground = GroundPlane(points=corners, distances_m=[3, 1.5], head_height_m=0)
    page = render_page(create_record_section("rally.jpg", IMAGE, PEOPLE, ground=ground))
    assert "3 people stand on 4.5 m². Their mean per m² is 0.67" in page
