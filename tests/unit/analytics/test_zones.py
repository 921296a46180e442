import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as PolygonPath

from headcount.analytics.zones import Zones, load_zones
from headcount.errors import ZonesError

SQUARE_POLYGON = "polygon = [[0, 0], [1, 0], [1, 1], [0, 1]]"


def make_zones(*polygons):
    return Zones(
        zones=[{"name": str(index), "polygon": polygon} for index, polygon in enumerate(polygons)]
    )


def test_concave_zone_agrees_with_matplotlib():
    polygon = [(0.1, 0.1), (0.9, 0.2), (0.4, 0.5), (0.8, 0.9), (0.2, 0.8)]
    points = np.random.default_rng(0).random((2000, 2))
    assert (
        make_zones(polygon).compute_count_mask(points)
        == PolygonPath(polygon).contains_points(points)
    ).all()


@given(st.floats(0.1, 0.9), st.floats(0.1, 0.9), st.floats(0, 1))
def test_point_on_shared_edge_is_in_exactly_one_zone(top, bottom, fraction):
    edge = [(top, 0), (bottom, 1)]
    zones = make_zones([*edge, (0, 1), (0, 0)], [*edge[::-1], (1, 0), (1, 1)])
    assert (
        sum(zones.count_per_zone(np.array([[top + fraction * (bottom - top), fraction]])).values())
        == 1
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no \\[\\[zones"),
        ('{"zones": []}', "not TOML"),
        (f"[[zone]]\n{SQUARE_POLYGON}", "zone: Extra"),
        (f"[[zones]]\n{SQUARE_POLYGON}", "name"),
        (f'[[zones]]\nname = "a"\n{SQUARE_POLYGON}\n' * 2, "two zones"),
        ("[[ignore]]\npolygon = [[0, 0], [1, 1]]", "at least 3"),
        ("[[ignore]]\npolygon = [[0.2, 0], [0.8, 0], [0, 1], [1, 1]]", "in order"),
        ("[[ignore]]\npolygon = [[0, 0], [640, 0], [640, 480]]", "size = "),
        (f"size = [640, 480]\n[[ignore]]\n{SQUARE_POLYGON}", "in fractions"),
        ('[[lines]]\nname = "a"\npoints = [[0, 0]]', "at least 2"),
        ('[[lines]]\nname = "a"\npoints = [[0.5, 0], [0.5, 0]]', "two distinct points"),
        ('[[lines]]\nname = "a"\npoints = [[0, 240], [640, 240]]', "size = "),
        ('[[lines]]\nname = "a"\npoints = [[0, 0], [1, 1]]\n' * 2, "two lines"),
    ],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, text, message):
    (tmp_path / "z.toml").write_text(text)
    with pytest.raises(ZonesError, match=message):
        load_zones(tmp_path / "z.toml")
