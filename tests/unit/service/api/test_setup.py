"""Editing rooms through the API. No camera is started, so no address is contacted."""

import os

import pytest

from headcount.service.config.loader import load_site_config
from test_support.setup import open_setup_client

SITE = """\
# First floor
[[rooms]]
name = "A"  # as on the door
cameras = [{ source = "rtsp://admin:hunter2@127.0.0.1/hunter3" }]

# Second floor
[[rooms]]
name = "B"
use = "OFFICE"
cameras = [{ source = "rtsp://127.0.0.1/b", username = "u", password = "${CAMERA_PASSWORD}" }]
"""
CAMERA = {"address": "rtsp://127.0.0.1/c"}


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "hunter4")
    with open_setup_client(tmp_path, SITE) as client:
        yield client


def get_saved_source(client, name):
    """Return the source that a restarted service would open, after checking the running one."""
    rooms = load_site_config(client.site_path).rooms
    assert rooms == [room.config for room in client.runtime.rooms]
    return next(room for room in rooms if room.name == name).cameras[0].resolved_source


def update_camera(client, name, **changes):
    room = client.describe_room(name)
    cameras = [{"id": room["cameras"][0]["id"], **changes}]
    client.update_room(room, cameras=cameras).raise_for_status()


@pytest.mark.parametrize(
    ("camera", "expected"),
    [
        ({"address": ' "RTSP://u:p@ss@127.0.0.1:8/c?d" '}, "rtsp://u:p%40ss@127.0.0.1:8/c?d"),
        (
            CAMERA | {"username": "u", "password": "é/#${"},
            "rtsp://u:%C3%A9%2F%23%24%7B@127.0.0.1/c",
        ),
        ({"address": "rtsp://u@127.0.0.1/c", "password": "p"}, "rtsp://u:p@127.0.0.1/c"),
        ({"address": "0"}, "0"),
    ],
)
def test_added_room_is_applied_and_saved(client, camera, expected):
    client.add_room("C", camera).raise_for_status()
    assert get_saved_source(client, "C") == expected
    assert client.site_path.read_text().startswith(SITE)


def test_changes_leave_the_cameras_of_other_rooms_running(client):
    worker = client.runtime.rooms[1].cameras[0]
    client.add_room("C", CAMERA).raise_for_status()
    update_camera(client, "C", password="p")
    client.remove_room(client.describe_room("A")).raise_for_status()
    assert client.runtime.rooms[0].cameras[0] is worker


def test_secrets_are_in_no_response_and_only_in_the_secrets_file(client, tmp_path):
    camera = {"address": "rtsp://127.0.0.1/key=hunter5", "username": "u", "password": "hunter6"}
    responses = [
        client.add_room("C", camera),
        client.add_room("C", camera | {"password": "hunter7"}),
        client.add_room("D", camera | {"address": "u:hunter7@127.0.0.1"}),
        client.add_room("D", camera | {"address": "rtsp://u:hunter7/@127.0.0.1"}),
        client.add_room("D", camera | {"password": "hunter7" * 1000}),
        client.get("/api/setup"),
    ]
    assert [response.status_code for response in responses] == [204, 422, 422, 422, 422, 200]
    assert not any("hunter" in response.text for response in responses)
    for secret, expected in [(b"hunter5", 1), (b"hunter6", 1), (b"hunter7", 0)]:
        paths = [
            file_path
            for file_path in tmp_path.rglob("*")
            if file_path.is_file() and secret in file_path.read_bytes()
        ]
        assert paths == [tmp_path / "site.secrets.json"] * expected


@pytest.mark.parametrize("name", ["A", "B"])
def test_stored_password_does_not_follow_a_changed_address(client, name):
    update_camera(client, name, address="rtsp://127.0.0.1:8/other")
    assert get_saved_source(client, name) == "rtsp://127.0.0.1:8/other"


def test_reference_in_submitted_text_is_not_expanded(client):
    reference = "${CAMERA_PASSWORD}"
    camera = {"address": f"rtsp://127.0.0.1/{reference}", "username": reference}
    client.add_room("C", camera | {"password": reference}).raise_for_status()
    assert "hunter4" not in get_saved_source(client, "C")
    assert client.add_room("D", {"address": reference}).status_code == 422


@pytest.mark.parametrize(
    ("name", "expected"),
    [("A", "rtsp://admin:new@127.0.0.1/hunter3"), ("B", "rtsp://u:new@127.0.0.1/b")],
)
def test_new_password_keeps_the_address_and_the_user_name(client, name, expected):
    camera_id = client.describe_room(name)["cameras"][0]["id"]
    update_camera(client, name, password="new")
    assert get_saved_source(client, name) == expected
    assert client.describe_room(name)["cameras"][0]["id"] == camera_id


def test_edit_changes_only_its_own_keys(client):
    settings = {"use": None, "area_m2": 12.5}
    client.update_room(client.describe_room("B"), settings=settings).raise_for_status()
    assert client.site_path.read_text() == SITE.replace('use = "OFFICE"\n', "") + "area_m2 = 12.5\n"


def test_room_keeps_its_number_when_its_name_and_camera_change_at_once(client):
    client.update_room(client.describe_room("A"), "A/1 é", cameras=[CAMERA]).raise_for_status()
    assert client.get_room("A/1 é")["number"] == 1
    client.remove_room(client.describe_room("A/1 é")).raise_for_status()


def test_history_of_a_removed_room_returns_with_its_name_but_not_with_its_camera(client):
    client.remove_room(client.describe_room("B")).raise_for_status()
    client.add_room("C", {"address": "rtsp://127.0.0.1/b"}).raise_for_status()
    client.add_room("B", CAMERA).raise_for_status()
    assert [client.get_room(name)["number"] for name in "BC"] == [2, 3]


def test_site_without_its_last_room_can_be_loaded(client):
    for name in "AB":
        client.remove_room(client.describe_room(name)).raise_for_status()
    assert load_site_config(client.site_path).rooms == client.get("/api/rooms").json() == []


def test_manual_edit_of_another_room_is_kept_and_applied(client):
    room = client.describe_room("A")
    client.site_path.write_text(SITE.replace('"B"', '"C"  # renamed'))
    assert not client.get("/api/setup").json()["is_applied"]
    client.update_room(room, settings={"area_m2": 9}).raise_for_status()
    assert "# renamed" in client.site_path.read_text() and client.get_room("C")["number"] == 2
    assert client.get("/api/setup").json()["is_applied"]


@pytest.mark.parametrize(("old", "new"), [("OFFICE", "retail"), ("1/b", "1/x"), ('"B"', '"C"')])
def test_outdated_form_overwrites_nothing(client, old, new):
    room = client.describe_room("B")
    client.site_path.write_text(SITE.replace(old, new))
    assert client.update_room(room, settings={"area_m2": 9}).status_code == 412
    assert client.remove_room(room).status_code == 412
    assert client.site_path.read_text() == SITE.replace(old, new)


def test_invalid_site_file_is_reported_and_not_overwritten(client):
    client.site_path.write_text(SITE + "colour =")
    response = client.add_room("C", CAMERA)
    assert response.status_code == 409 and "not TOML" in response.text
    assert client.site_path.read_text() == SITE + "colour ="


def test_repeated_save_succeeds_and_changes_nothing(client):
    room, camera = client.describe_room("A"), CAMERA | {"username": "u", "password": "p"}
    texts = []
    for _ in range(2):
        client.add_room("C", camera).raise_for_status()
        client.update_room(room, "D", {"area_m2": 9}, [camera]).raise_for_status()
        texts.append(client.site_path.read_text())
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    ("name", "camera", "settings", "location"),
    [
        ("A", CAMERA, {}, ["name"]),
        (" ", CAMERA, {}, ["name"]),
        ("C", CAMERA, {"area_m2": -1}, ["area_m2"]),
        ("C", CAMERA, {"cameras": ["a"]}, ["cameras"]),
        ("C", {"address": "missing.mp4"}, {}, ["cameras", 0]),
        ("C", {"address": "ftp://127.0.0.1/a"}, {}, ["cameras", 0]),
        ("C", {"address": "rtsp://127.0.0.1/a\nb"}, {}, ["cameras", 0]),
        ("C", {"address": "http://[zz]/onvif/device_service"}, {}, ["cameras", 0]),
        ("C", {"id": "unknown"}, {}, ["cameras", 0]),
    ],
)
def test_invalid_value_is_located_and_not_saved(client, name, camera, settings, location):
    response = client.add_room(name, camera, settings=settings)
    assert (response.status_code, response.json()["location"]) == (422, location)
    assert client.site_path.read_text() == SITE


def test_read_only_site_file_is_reported(client, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root can write to any file
    assert not client.get("/api/setup").json()["is_writable"]
    assert "read-only" in client.add_room("C", CAMERA).text
    assert client.site_path.read_text() == SITE and len(client.runtime.rooms) == 2
