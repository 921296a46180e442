import numpy as np
import pytest

from headcount.analytics.density import GroundPlane, compute_density, find_band
from headcount.analytics.ground_plane import load_ground_plane
from headcount.analytics.zones import Zones
from headcount.errors import UsageError, ZonesError
from headcount.visualization.density_map import render_density_layer
from test_support.ground import (
    IMAGE_SIZE,
    RECTANGLE,
    make_ground_plane,
    make_standing_crowd,
    photograph_crowd,
    project_ground_points,
)
from test_support.views import make_people

IRREGULAR_CORNERS = [(-5, 17), (7, 20), (4, 36), (-8, 30)]
SQUARE_POINTS = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]


@pytest.mark.parametrize("corners", [RECTANGLE, IRREGULAR_CORNERS, IRREGULAR_CORNERS[::-1]])
@pytest.mark.parametrize("yaw_degrees", [0, 8])
def test_uniform_crowd_has_its_density_everywhere(corners, yaw_degrees):
    people = photograph_crowd(make_standing_crowd(3), yaw_degrees)
    density = compute_density(people, make_ground_plane(corners, yaw_degrees))
    assert density.camera_height_m == pytest.approx(10, rel=0.01)
    assert density.mean_per_m2 == pytest.approx(3, rel=0.03)
    assert np.nanquantile(density.per_m2, [0.01, 0.99]) == pytest.approx([3, 3], rel=0.1)


def test_dense_group_gives_the_peak_and_its_band():
    people = photograph_crowd(make_standing_crowd(6.2, (-4, 4), (20, 28)))
    density = compute_density(people, make_ground_plane(camera_height_m=10))
    assert density.peak_per_m2 == pytest.approx(6.2, rel=0.05)
    assert sum(density.people_per_band.values()) == len(people)
    assert density.people_per_band["dangerous forces in a moving crowd"] > 100
    layer = render_density_layer(density, IMAGE_SIZE)
    ((x, y),) = project_ground_points([(0, 24)], 1.6).astype(int)
    assert tuple(layer[y, x, :3]) == find_band(6.2).color
    assert layer[550, 400, 3] == layer[0, 400, 3] == 0


def test_area_outside_the_zones_is_not_counted_as_empty():
    zones = Zones(zones=[{"name": "Left", "polygon": [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]}])
    people = photograph_crowd(make_standing_crowd(3, (-25, 0)))
    density = compute_density(people, make_ground_plane(), zones)
    assert density.mean_per_m2 == pytest.approx(3, rel=0.05)


def test_area_that_no_view_covers_is_not_counted_as_empty():
    people = photograph_crowd(make_standing_crowd(3, (-25, 0)))
    seam = np.array([(0, 0), (400, 0), (400, 600), (0, 600)])
    density = compute_density(people, make_ground_plane(), seams=[seam])
    assert density.mean_per_m2 == pytest.approx(3, rel=0.05)


def test_people_beyond_the_map_are_reported():
    people = photograph_crowd([(0, 25), (0, 200)])
    density = compute_density(people, make_ground_plane())
    assert (density.count, density.unmapped_count) == (1, 1)


def test_empty_image_has_zero_density():
    density = compute_density(make_people([], IMAGE_SIZE), make_ground_plane())
    assert (density.count, density.mean_per_m2, density.peak_per_m2) == (0, 0, 0)


def test_rectangle_needs_two_distances():
    ground = GroundPlane(points=SQUARE_POINTS, distances_m=[20, 10], head_height_m=0)
    assert compute_density(make_people([], IMAGE_SIZE), ground).area_m2 == pytest.approx(200)


def test_view_from_straight_above_needs_the_camera_height():
    ground = GroundPlane(points=SQUARE_POINTS, distances_m=[40, 30])
    with pytest.raises(UsageError, match="give camera_height_m"):
        compute_density(make_people([], IMAGE_SIZE), ground)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"distances_m": [10, 10, 12, 10]}, r"must be \[AB, BC, CD, DA, AC\]"),
        ({"distances_m": [10, 10, 10, 10, 25]}, "no convex area"),
        ({"distances_m": [10, 0]}, "distances_m must be 0.1 to"),
        ({"points": [SQUARE_POINTS[index] for index in (0, 2, 1, 3)]}, "in order around"),
        ({"points": [[0, 0], [800, 0], [800, 600], [0, 600]]}, "size = "),
        ({"points": SQUARE_POINTS[:3]}, "points: .* at least 4"),
        ({"camera_height_m": 1.7}, "camera_height_m must be >= 2.1"),
    ],
)
def test_invalid_ground_file_names_the_cause(tmp_path, fields, message):
    fields = {"points": SQUARE_POINTS, "distances_m": [10, 10]} | fields
    path = tmp_path / "ground.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in fields.items()))
    with pytest.raises(ZonesError, match=message):
        load_ground_plane(path)
