import pytest

from headcount.analytics.zones import Zones
from headcount.service.storage.zone_store import load_camera_zones, save_drawing
from test_support.history import make_room_config, register_configs

MASK = Zones.model_validate({"ignore": [{"polygon": [[0, 0], [0.3, 0], [0.3, 1]]}]})


def save_zones(database, cameras, index, zones=MASK):
    register_configs(database, room := make_room_config("A", *cameras))
    with database.open_transaction() as connection:
        save_drawing(connection, 1, room, index, zones)


def describe_zones(database, cameras):
    """Register the room with `cameras`, and return "mask", "none" or either with "?" for each."""
    register_configs(database, room := make_room_config("A", *cameras))
    with database.open_transaction() as connection:
        loaded_zones = [
            load_camera_zones(connection, 1, room, index) for index in range(len(cameras))
        ]
    return [
        ("mask" if zones == MASK else "none") + ("" if is_confirmed else "?")
        for zones, is_confirmed, _ in loaded_zones
    ]


@pytest.mark.parametrize(
    ("cameras", "edited_cameras", "expected"),
    [
        pytest.param("ab", "xb", ["mask", "none"], id="unnamed camera changes address"),
        pytest.param("ab", "ay", ["mask", "none"], id="other camera changes address"),
        pytest.param("ab", "ba", ["none", "mask"], id="reordered"),
        pytest.param("ab", "xab", ["none", "mask", "none"], id="camera added"),
        pytest.param("ab", "b", ["none"], id="masked camera removed"),
        pytest.param("aa", "aa", ["mask", "none"], id="repeated source"),
        pytest.param("a", "x", ["mask"], id="only camera changes address"),
        pytest.param("ab", "xy", ["mask?", "none?"], id="both change address"),
        pytest.param("ab", "bx", ["none", "none?"], id="reordered and changed"),
        pytest.param([("a", "E"), "b"], ["y", ("x", "E")], ["none", "mask"], id="named camera"),
        pytest.param([("a", "E"), "b"], [("x", "N"), "b"], ["mask?", "none"], id="replaced"),
    ],
)
def test_drawing_follows_its_camera_or_needs_confirmation(
    empty_database, cameras, edited_cameras, expected
):
    save_zones(empty_database, cameras, 0)
    for _ in range(2):  # the result must also hold at the next start
        assert describe_zones(empty_database, edited_cameras) == expected


def test_saving_or_resetting_confirms_a_camera(empty_database):
    save_zones(empty_database, "ab", 0)
    save_zones(empty_database, "xy", 0, zones=None)
    save_zones(empty_database, "xy", 1)
    assert describe_zones(empty_database, "xy") == ["none", "mask"]


def test_drawing_returns_with_its_camera(empty_database):
    save_zones(empty_database, "ab", 0)
    describe_zones(empty_database, "xy")
    assert describe_zones(empty_database, "ab") == ["mask", "none"]
