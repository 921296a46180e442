"""Previews of cameras that are not saved, against cameras on loopback."""

import base64
import io
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from headcount.service.config.loader import load_site_config
from headcount.service.setup.previews import CameraPreviews
from test_support.cameras import HTTP_PASSWORD, run_http_camera
from test_support.onvif import OnvifCamera, run_onvif_camera
from test_support.service import set_camera_frame, wait_until
from test_support.setup import open_setup_client

CREDENTIALS = {"username": "admin", "password": HTTP_PASSWORD}


@pytest.fixture(scope="module")
def camera_url():
    with run_http_camera() as url:
        yield f"http://{url.rpartition('@')[2]}/still.jpg"


@pytest.fixture
def client(tmp_path):
    """Fails the test unless every preview's threads end soon after its last request."""
    threads = set(threading.enumerate())
    with open_setup_client(tmp_path) as client:
        previews = CameraPreviews(idle_timeout_seconds=3)
        client.app.state.setup = replace(client.app.state.setup, previews=previews)
        yield client
        wait_until(
            lambda: all(
                thread.name.startswith("inference") for thread in {*threading.enumerate()} - threads
            )
        )


def test_preview_is_blurred_and_stores_nothing(client, tmp_path, camera_url):
    state = client.wait_for_preview(client.start_preview({"address": camera_url} | CREDENTIALS))
    view = Image.open(io.BytesIO(base64.b64decode(state["image"].partition(",")[2])))
    below_heads = np.asarray(view.convert("L"))[view.height * 2 // 5 :]
    assert state["heads"] == 2 and not cv2.Canny(below_heads, 60, 120).any()
    assert [path.name for path in tmp_path.iterdir()] == ["site-data"]
    assert client.get("/api/rooms").json() == []


def test_saved_password_is_used_for_its_own_address_only(client, camera_url):
    client.add_room("A", {"address": camera_url} | CREDENTIALS).raise_for_status()
    camera = {"id": client.describe_room("A")["cameras"][0]["id"]}
    changed_camera = camera | {"address": camera_url.replace("still.jpg", "stream")}
    assert client.wait_for_preview(client.start_preview(camera, "A"))["heads"] == 2
    state = client.wait_for_preview(client.start_preview(changed_camera, "A"))
    assert "rejected the user name or password" in state["problem"]


def test_preview_has_an_image_only_while_camera_views_are_on(client, tmp_path):
    set_camera_frame(tmp_path, "a", 3)
    client.put("/api/setup/camera-views", json={"enabled": False}).raise_for_status()
    preview = client.start_preview({"address": "a.bmp"})
    state = client.wait_for_preview(preview)
    assert (state["heads"], state["image"]) == (3, None)
    assert not load_site_config(client.site_path).web.camera_views
    client.put("/api/setup/camera-views", json={"enabled": True}).raise_for_status()
    wait_until(lambda: client.wait_for_preview(preview)["image"])


def test_ip_address_is_resolved_to_a_stream_through_onvif(client, camera_url):
    with run_onvif_camera(OnvifCamera(camera_url)) as onvif_camera:
        camera = {"address": onvif_camera.url.removeprefix("http://")} | CREDENTIALS
        preview = client.start_preview(camera)
        client.add_room("A", camera).raise_for_status()
    assert preview["profile"] == "sub" and client.wait_for_preview(preview)["heads"] == 2
    assert load_site_config(client.site_path).rooms[0].cameras[0].source == camera_url
