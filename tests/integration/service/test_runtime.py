"""Rooms and cameras, with their threads running in this process."""

import csv
import io
import subprocess

import pytest

from headcount.errors import UsageError
from test_support.cameras import find_free_port
from test_support.rooms import TWO_ZONES_TOML, make_room_image, write_video
from test_support.service import (
    run_service_in_process,
    set_camera_frame,
    skip_without_program,
    wait_until,
    write_site_config,
)

SPECIAL_NAME = '=Café "1/2" <b>'
OFFLINE_URL = f"rtsp://u:hunter2@127.0.0.1:{find_free_port()}/a"
SITE = f"""
every = 0.5
[[rooms]]
name = '{SPECIAL_NAME}'
cameras = [{{ source = "two.mp4", zones = "halves.toml" }}]
area_m2 = 30
use = "conference"
[[rooms]]
name = "Hall"
views = "add"
history = false
cameras = [{{ source = "one.bmp" }}, {{ source = "two.mp4" }}]
[[rooms]]
name = "Stage"
views = "overlap"
cameras = [{{ source = "one.bmp" }}, {{ source = "two.mp4" }}]
[[rooms]]
name = "Offline"
views = "overlap"
area_m2 = 100
use = "office"
cameras = [{{ source = "one.bmp" }}, {{ source = "{OFFLINE_URL}" }}]
"""
FIRST_PERSON_MASK = {"ignore": [{"polygon": [[0, 0], [0.3, 0], [0.3, 1], [0, 1]]}]}


def make_site_toml(**sources_by_room):
    """Each character of a value is a camera, whose source is that character's BMP file."""
    text = "every = 0.2\n"
    for name, sources in sources_by_room.items():
        cameras = ", ".join(f'{{ source = "{source}.bmp" }}' for source in sources)
        text += f'[[rooms]]\nname = "{name}"\nviews = "add"\ncameras = [{cameras}]\n'
    return text


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    write_video(directory / "two.mp4", [make_room_image(2)] * 15)
    (directory / "halves.toml").write_text(TWO_ZONES_TOML)
    set_camera_frame(directory, "one", 1)
    with run_service_in_process(directory, SITE) as client:
        for name, occupancy in {SPECIAL_NAME: 2, "Hall": 3, "Stage": 2, "Offline": None}.items():
            client.wait_for_occupancy(name, occupancy)
        yield client


@pytest.fixture
def editable_service(tmp_path):
    """Room A has cameras a and b, and room B has c. They show 1, 2 and 3 people, as do x and y."""
    for name, person_count in zip("abcxy", (1, 2, 3, 1, 2), strict=True):
        set_camera_frame(tmp_path, name, person_count)
    with run_service_in_process(tmp_path, make_site_toml(A="ab", B="c")) as client:
        client.apply_rooms = lambda **sources_by_room: client.runtime.apply_config(
            write_site_config(tmp_path, make_site_toml(**sources_by_room))
        )
        client.wait_for_occupancy("A", 3)
        wait_until(lambda: client.get_occupancy_history("B"))
        yield client


def save_mask(service):
    path = "/api/rooms/A/cameras/1/zones"
    service.put(path, json=FIRST_PERSON_MASK, headers=service.write_headers).raise_for_status()


def test_views_add_or_overlap(service):
    rooms = service.get("/api/rooms").json()
    assert [room["occupancy"] for room in rooms] == [2, 3, 2, None]
    assert [room["outdoor_air_l_s"] for room in rooms] == [14, None, None, 42.5]
    assert list(rooms[0]["zones"].values()) == [2, 0]


def test_offline_camera_is_named_in_state_and_health(service):
    assert "camera 2" in service.get_room("Offline")["problem"]
    health = service.get("/healthz").json()
    assert health["status"] == "degraded" and "Offline, camera 2" in health["problems"][0]


def test_history_is_recorded_unless_disabled(service):
    assert wait_until(lambda: service.get_occupancy_history(SPECIAL_NAME)) == [2]
    assert service.get_occupancy_history("Hall") == []


def test_history_csv_escapes_a_formula_in_the_room_name(service):
    wait_until(lambda: service.get_occupancy_history(SPECIAL_NAME))
    text = service.get('/api/rooms/=Café "1%2F2" <b>/history.csv').content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["room"], row["occupancy"]) == (f"'{SPECIAL_NAME}", "2")


@skip_without_program("promtool")
def test_metrics_pass_promtool_and_omit_unknown_rooms(service):
    text = service.get("/metrics").text
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    assert 'room_occupants{room="Hall"} 3.0' in text and 'occupants{room="Offline' not in text


def test_no_password_is_served(service):
    for path in ("api/rooms", "healthz", "metrics", "openapi.json"):
        assert b"hunter2" not in service.get(path).content


def test_missing_source_is_unknown_until_it_appears(tmp_path):
    with run_service_in_process(tmp_path, make_site_toml(A="a")) as service:
        assert "a.bmp" in service.wait_for_occupancy("A", None)["problem"]
        set_camera_frame(tmp_path, "a", 2)
        assert service.wait_for_occupancy("A", 2)["problem"] is None


def test_editing_rooms_does_not_disturb_the_others(editable_service):
    room = editable_service.runtime.rooms[1]
    editable_service.apply_rooms(New="y", B="c", A="a")
    assert editable_service.wait_for_occupancy("New", 2)["number"] == 3
    assert editable_service.wait_for_occupancy("A", 1)["number"] == 1
    assert editable_service.runtime.rooms[1] is room
    assert editable_service.get_occupancy_history("B") == [3]


def test_renamed_room_keeps_counting_without_a_gap(editable_service):
    editable_service.apply_rooms(A="ab", Renamed="c")
    assert editable_service.get_room("Renamed")["occupancy"] == 3
    assert editable_service.get_occupancy_history("Renamed") == [3]


def test_removed_room_stops_its_camera(editable_service):
    (removed_camera,), kept_cameras = (
        editable_service.runtime.rooms[1].cameras,
        editable_service.runtime.rooms[0],
    )
    editable_service.apply_rooms(A="ab")
    removed_count, kept_count = removed_camera.reading_count, kept_cameras.cameras[0].reading_count
    wait_until(lambda: kept_cameras.cameras[0].reading_count > kept_count + 3)
    assert removed_camera.reading_count <= removed_count + 1  # one frame may have been in progress
    assert editable_service.get("/api/rooms/B").status_code == 404


def test_refused_edit_changes_nothing(editable_service):
    rooms = list(editable_service.runtime.rooms)
    with pytest.raises(UsageError, match="ambiguous"):
        editable_service.apply_rooms(Left="a", Right="b")
    assert list(editable_service.runtime.rooms) == rooms


def test_mask_is_kept_when_an_unnamed_camera_changes_address(editable_service):
    save_mask(editable_service)
    editable_service.apply_rooms(A="xb")
    assert editable_service.wait_for_occupancy("A", 2)["cameras"][0]["heads"] == 0


def test_room_is_unknown_until_an_ambiguous_mask_is_confirmed(editable_service):
    save_mask(editable_service)
    editable_service.apply_rooms(A="xy")
    assert "save or reset" in editable_service.wait_for_occupancy("A", None)["problem"]
    assert editable_service.get("/healthz").json()["status"] == "degraded"
    save_mask(editable_service)
    editable_service.delete("/api/rooms/A/cameras/2/zones", headers=editable_service.write_headers)
    assert editable_service.wait_for_occupancy("A", 2)["problem"] is None
