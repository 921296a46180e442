"""`headcount serve` as a process."""

import io
import json
import resource
import signal
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import headcount
from headcount.service.storage.database import Database
from test_support.cameras import PASSWORD, find_free_port, run_http_camera, run_rtsp_camera
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.service import (
    TOKENS,
    run_service,
    run_service_in_process,
    set_camera_frame,
    skip_without_program,
    wait_until,
    write_certificate,
)

SITE = 'every = 0.2\n[[rooms]]\nname = "A"\ncameras = [{ source = "a.bmp" }]\n'
ROTATED_CLOCKWISE = 6  # EXIF orientation


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    set_camera_frame(directory, "a", 2)
    source = f"rtsp://u:hunter2@127.0.0.1:{find_free_port()}/a"
    offline_room = f'[[rooms]]\nname = "Offline"\ncameras = [{{ source = "{source}" }}]\n'
    with run_service(directory, SITE + offline_room) as client:
        client.wait_for_occupancy("A", 2)
        client.wait_for_occupancy("Offline", None)
        yield client


def test_event_stream_starts_with_every_room(service):
    with service.stream("GET", "/api/events") as response:
        rooms = json.loads(next(response.iter_lines()).removeprefix("data: "))
    assert rooms[0]["occupancy"] == 2 and [room["name"] for room in rooms[:2]] == ["A", "Offline"]


def test_no_password_or_image_is_logged_or_stored(service, tmp_path):
    Database(tmp_path).close()
    schema_bytes = sum(path.stat().st_size for path in tmp_path.iterdir())
    paths = [service.log_path, *service.log_path.parent.glob("site-data/*")]
    assert not any(b"hunter2" in path.read_bytes() for path in paths)
    assert sum(path.stat().st_size for path in paths) < schema_bytes + 20_000


def test_purge_needs_the_token_of_the_sign_in_link(service):
    path = "/api/rooms/Offline/history"
    assert service.delete(path).status_code == 403
    assert service.sign_in_link.startswith(str(service.base_url))
    assert service.delete(path, headers=service.write_headers).status_code == 204


def test_upload_over_the_size_limit_is_refused(service):
    chunks = (b"0" * 10**6 for _ in range(101))
    assert "100 MB" in service.post("/api/count", content=chunks).json()["detail"]


def test_sighup_applies_a_valid_site_file_and_reports_an_invalid_one(service):
    site_path = service.log_path.with_name("site.toml")
    site_toml = site_path.read_text()
    site_path.write_text(site_toml + "colour = 1")
    service.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "not reloaded" in service.log_path.read_text())
    site_path.write_text(site_toml + '[[rooms]]\nname = "B"\ncameras = [{ source = "a.bmp" }]')
    service.process.send_signal(signal.SIGHUP)
    wait_until(lambda: service.get("/api/rooms/B").json().get("occupancy") == 2)
    assert service.get_occupancy_history("A") == [2]


def test_uploads_match_the_library_and_are_not_stored(tmp_path, sample_image):
    rotated_file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = ROTATED_CLOCKWISE
    sample_image.transpose(Image.Transpose.ROTATE_90).save(rotated_file, "PNG", exif=exif)
    expected = headcount.count(SAMPLE_IMAGE_PATH)
    with run_service(tmp_path, use_fake_predictor=False) as service:
        assert service.get("/api/rooms").json() == [] and "headcount" in service.get("/").text
        from_body = service.post("/api/count", content=SAMPLE_IMAGE_PATH.read_bytes()).json()
        from_form = service.post("/api/count", files={"file": rotated_file.getvalue()}).json()
    assert from_body["count"] == from_form["count"] == len(expected)
    assert np.allclose(from_form["points"], expected.points, atol=0.05)
    paths = [path for path in tmp_path.rglob("*") if path.is_file()]
    expected_names = {"serve.log", "lock", "change-token", "history.sqlite"}
    assert {path.name.removesuffix("-journal") for path in paths} == expected_names
    sample_bytes = SAMPLE_IMAGE_PATH.read_bytes()[-64:], rotated_file.getvalue()[-64:]
    assert not any(part in path.read_bytes() for path in paths for part in sample_bytes)


def test_rooms_set_up_without_a_file_are_found_from_another_directory(tmp_path):
    environment = {"XDG_CONFIG_HOME": str(tmp_path / "settings")}
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    with run_http_camera() as url:
        form = {"name": "A", "cameras": [{"address": f"{url}/still.jpg"}]}
        with run_service(tmp_path / "first", env=environment) as service:
            headers = service.write_headers
            with run_service(tmp_path / "second", env=environment) as photo_only_service:
                assert "photos can be counted" in photo_only_service.log_path.read_text()
                assert photo_only_service.get("/api/rooms").json() == []
            service.post("/api/setup/rooms", json=form, headers=headers).raise_for_status()
            service.process.kill()
        with run_service(tmp_path / "second", env=environment) as service:
            service.wait_for_occupancy("A", 2)
            assert service.write_headers == headers


def test_non_loopback_host_needs_tokens(run_cli):
    arguments = ("serve", "--host", "0.0.0.0", "--data-dir", "data", "--check")
    assert "needs two tokens" in run_cli(*arguments, status=2).stderr
    assert "in order" in run_cli(*arguments, env=TOKENS).stderr


def test_check_reports_a_missing_source(run_cli, tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    assert "a.bmp does not exist" in run_cli("serve", "site.toml", "--check", status=2).stderr


@pytest.mark.parametrize(("arguments", "expected"), [((), 3), (("--threads", 1), 1)])
def test_threads_option_overrides_the_site_file(
    run_cli, tmp_path, monkeypatch, arguments, expected
):
    limits = []
    monkeypatch.setattr("headcount.service.server.apply_thread_limit", limits.append)
    set_camera_frame(tmp_path, "a", 0)
    (tmp_path / "site.toml").write_text("threads = 3\n" + SITE)
    run_cli("serve", "site.toml", "--check", *arguments)
    assert limits == [expected]


def test_camera_view_is_blurred_and_served_over_tls(tmp_path):
    set_camera_frame(tmp_path, "a", 3)
    write_certificate(tmp_path)
    web = '[web]\ncamera_views = true\ncertificate = "cert.pem"\nkey = "key.pem"'
    with run_service(tmp_path, SITE + web, TOKENS) as service:
        assert service.sign_in_link is None  # a configured token is never printed
        service.headers.update(service.write_headers)
        service.wait_for_occupancy("A", 3)
        view = Image.open(io.BytesIO(service.get("/api/rooms/A/cameras/1/view").content))
    below_heads = np.asarray(view.convert("L"))[view.height * 2 // 5 :]
    assert service.base_url.scheme == "https" and not cv2.Canny(below_heads, 60, 120).any()


def test_history_and_drawn_mask_survive_a_kill_and_a_rename(tmp_path):
    set_camera_frame(tmp_path, "a", 2)
    mask = {"ignore": [{"polygon": [[0, 0], [0.3, 0], [0.3, 1], [0, 1]]}]}
    with run_service(tmp_path, SITE) as service:
        wait_until(lambda: service.get_occupancy_history("A") == [2])
        service.put("/api/rooms/A/cameras/1/zones", json=mask, headers=service.write_headers)
        wait_until(lambda: service.get_occupancy_history("A") == [2, 1])
        service.process.kill()
    set_camera_frame(tmp_path, "a", 1)
    with run_service_in_process(tmp_path, SITE.replace('"A"', '"B"')) as service:
        assert wait_until(lambda: service.get_occupancy_history("B") == [2, 1, None, 0])


def test_full_disk_stops_no_counting_and_loses_no_row(tmp_path):
    set_camera_frame(tmp_path, "a", 1)
    with run_service(tmp_path, SITE) as service:
        wait_until(lambda: service.get_occupancy_history("A"))
        file_size_limit = (service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(*file_size_limit, (1000, resource.RLIM_INFINITY))
        set_camera_frame(tmp_path, "a", 3)
        service.wait_for_occupancy("A", 3)
        (problem,) = wait_until(lambda: service.get("/healthz").json()["problems"])
        assert "history: cannot be" in problem
        resource.prlimit(*file_size_limit, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        wait_until(lambda: service.get_occupancy_history("A")[-1] == 3)
        assert service.get("/healthz").json()["status"] == "ok"
    with closing(sqlite3.connect(tmp_path / "site-data/history.sqlite")) as connection:
        rows = connection.execute("SELECT occupancy FROM changes").fetchall()
    assert rows[-2:] == [(3,), (None,)]


@skip_without_program("mediamtx")
def test_intermittent_camera_is_never_recorded_as_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", PASSWORD)
    port = find_free_port()
    camera = f'"rtsp://127.0.0.1:{port}/room", username = "admin", password = "${{SECRET}}"'
    with run_service_in_process(tmp_path, SITE.replace('"a.bmp"', camera)) as service:
        wait_until(lambda: service.get_occupancy_history("A"))
        with run_rtsp_camera(tmp_path, port, 2):
            wait_until(lambda: 2 in service.get_occupancy_history("A"))
        assert wait_until(lambda: service.get_occupancy_history("A") == [None, 2, None])
