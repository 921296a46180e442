"""Totals, stays and capacity reach a broker, a BACnet client and a webhook receiver."""

import csv
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from headcount.analytics.zones import Zones
from headcount.service.integrations import webhook
from test_support.bacnet import read_property
from test_support.cameras import find_free_port
from test_support.doors import (
    DOOR_TOML,
    QUEUE_TOML,
    make_door_site_toml,
    make_marker_image,
    make_marker_predictor,
    make_row_points,
    make_walk_frames,
)
from test_support.mqtt import subscribe_to_broker
from test_support.rooms import write_video
from test_support.service import (
    run_broker,
    run_service_in_process,
    set_camera_frame,
    skip_without_program,
    wait_until,
)


@contextmanager
def run_door_service(directory, output_toml, zones_toml=f"{DOOR_TOML}, {QUEUE_TOML}"):
    """Two people enter, and then stand still for longer than any test runs."""
    frames = [make_row_points(2, 0.2)] * 5 + make_walk_frames("in", 2)
    frames += [frames[-1]] * 400
    write_video(directory / "a.mp4", list(map(make_marker_image, frames)), rate=5)
    site_toml = make_door_site_toml("capacity = 2", zones_toml, "a.mp4") + output_toml
    with run_service_in_process(directory, site_toml, make_marker_predictor()) as service:
        yield service


@skip_without_program("mosquitto")
def test_home_assistant_discovers_increasing_totals_stays_and_capacity(tmp_path):
    port = find_free_port()
    expected_states = {"door in": "2", "door out": "0", "door counting": "ON", "Full": "ON"}
    expected_states |= {"Queue full": "ON", "Queue stays": "0", "Queue median stay": "None"}
    with (
        run_broker(tmp_path, port),
        subscribe_to_broker(port) as subscriber,
        run_door_service(tmp_path, f'[mqtt]\nhost = "127.0.0.1"\nport = {port}') as service,
    ):
        wait_until(lambda: subscriber.get_entities().items() >= expected_states.items())
        wait_until(lambda: service.get("/healthz").json()["status"] == "ok")
    configs = [json.loads(text) for topic, text in subscriber.messages if topic.endswith("/config")]
    total_names = {
        entity_config["name"]
        for entity_config in configs
        if entity_config.get("state_class") == "total_increasing"
    }
    assert total_names == {"door in", "door out", "Queue stays"}


def test_bacnet_serves_the_listed_points_and_follows_a_drawing(tmp_path):
    port = find_free_port()
    bacnet_toml = f'[bacnet]\naddress = "127.0.0.1:{port}"\ndevice = 1'
    with run_door_service(tmp_path, bacnet_toml) as service:
        wait_until(lambda: service.get("/healthz").json()["status"] == "ok")
        rows = csv.DictReader(io.StringIO(service.get("/api/bacnet/points.csv").text))
        ids = {row["name"]: f"{row['object_type']},{row['instance']}" for row in rows}
        expected_values = {"line door in": 2, "line door out": 0, "zone Queue people": 2}
        for role, value in (expected_values | {"full": 1, "zone Queue full": 1}).items():
            object_id = ids[f"Shop {role}"]
            wait_until(lambda i=object_id, v=value: read_property(port, i, "present-value") == v)
        assert ids["Shop full"] == "binary-value,1"
        assert ids["Shop line door in"] == "analog-input,3613785"  # stored in users' controllers
        object_count = len(read_property(port, "device,1", "object-list"))
        service.runtime.save_zones(service.runtime.rooms[0], 0, Zones())
        wait_until(lambda: len(read_property(port, "device,1", "object-list")) == object_count - 8)


def test_line_that_is_drawn_while_running_raises_the_frame_rate(tmp_path):
    with run_door_service(tmp_path, "", zones_toml="") as service:
        service.wait_for_occupancy("Shop", 2)
        lines = {"lines": [{"name": "door", "points": [[0, 0.5], [1, 0.5]]}]}
        service.put("/api/rooms/Shop/cameras/1/zones", json=lines, headers=service.write_headers)
        wait_until(lambda: service.get_room("Shop")["lines"]["door"]["in"] == 2)


@pytest.fixture
def receiver():
    """An HTTP server that answers with `status`, and records each request in `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(server.status)
            self.send_header("Location", "/redirected")
            server.requests.append((self.path, self.headers["Authorization"], body))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests = 204, []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def run_webhook_service(directory, receiver):
    webhook_toml = f'[webhook]\nurl = "http://127.0.0.1:{receiver.server_port}/hidden?a=1"\n'
    site_toml = make_door_site_toml("capacity = 2\nhold = 0", zones_toml="") + webhook_toml
    return run_service_in_process(directory, f'every = 0.2\n{site_toml}token = "abc"')


def test_webhook_gets_the_first_state_and_each_change(tmp_path, receiver):
    set_camera_frame(tmp_path, "a", 2)
    with run_webhook_service(tmp_path, receiver):
        wait_until(lambda: any(body["full"] for *_, body in receiver.requests))
        set_camera_frame(tmp_path, "a", 0)
        wait_until(lambda: not receiver.requests[-1][2]["full"])
    (path, authorization, body), _ = receiver.requests
    assert (path, authorization) == ("/hidden?a=1", "Bearer abc")
    assert body.items() >= {"room": "Shop", "zone": None, "occupancy": 2, "capacity": 2}.items()


def test_refused_webhook_is_reported_and_retried(tmp_path, receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "RETRY_SECONDS", 0.1)
    receiver.status = 307
    set_camera_frame(tmp_path, "a", 2)
    with run_webhook_service(tmp_path, receiver) as service:
        problems = wait_until(lambda: service.get("/healthz").json()["problems"])
        receiver.status = 200
        wait_until(lambda: service.get("/healthz").json()["status"] == "ok")
    assert problems == ["webhook: expected a 2xx status, got 307"]
    assert {path for path, *_ in receiver.requests} == {"/hidden?a=1"}
    assert "hidden" not in caplog.text
