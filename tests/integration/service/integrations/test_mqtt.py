import json
import signal
import subprocess

import pytest

from headcount.service.integrations import retained_messages
from test_support.cameras import find_free_port
from test_support.mqtt import render_entities, subscribe_to_broker
from test_support.rooms import TWO_ZONES_TOML
from test_support.service import (
    run_broker,
    run_service,
    run_service_in_process,
    set_camera_frame,
    skip_without_program,
    wait_until,
    write_certificate,
)

pytestmark = skip_without_program("mosquitto")

SITE_TEMPLATE = """
every = 0.5
[mqtt]
host = "127.0.0.1"
port = {port}
name = "hq"
{mqtt_settings}
[[rooms]]
name = "#1/+ {{{{ 7 }}}}"
area_m2 = 30
use = "conference"
cameras = [{{ source = "a.bmp" {camera_settings} }}]
"""
ZONES_SETTING = ', zones = "zones.toml"'
SECOND_ROOM_TOML = '[[rooms]]\nname = "Annex"\ncameras = [{ source = "b.bmp" }]\n'
STATUS_TOPIC = "headcount/hq/status"
TWO_PEOPLE = {"People": "2", "Occupancy": "ON", "Camera": "OFF", "Outdoor air demand": "14.0"}


@pytest.fixture
def port(tmp_path):
    """A free port for the broker. Also writes the files that the site names."""
    set_camera_frame(tmp_path, "a", 2)
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    return find_free_port()


def format_site(port, mqtt_settings="", camera_settings=""):
    return SITE_TEMPLATE.format(
        port=port, mqtt_settings=mqtt_settings, camera_settings=camera_settings
    )


def wait_for_entities(subscriber, expected_states):
    wait_until(lambda: subscriber.get_entities().items() >= expected_states.items())


def wait_for_problem(service, expected_text):
    wait_until(lambda: expected_text in " ".join(service.get("/healthz").json()["problems"]))


def wait_until_healthy(service):
    wait_until(lambda: service.get("/healthz").json()["status"] == "ok")


def test_state_is_sent_when_the_broker_starts_or_restarts(tmp_path, port):
    with run_service_in_process(
        tmp_path, format_site(port, camera_settings=ZONES_SETTING)
    ) as service:
        wait_for_problem(service, "refused")
        with run_broker(tmp_path, port), subscribe_to_broker(port) as subscriber:
            wait_for_entities(subscriber, TWO_PEOPLE | {"Left": "2"})
            wait_until_healthy(service)
        set_camera_frame(tmp_path, "a", None)
        wait_for_problem(service, "mqtt")
        with run_broker(tmp_path, port), subscribe_to_broker(port) as subscriber:
            unknown_states = {"People": "None", "Occupancy": "None", "Camera": "ON"}
            wait_for_entities(subscriber, unknown_states | {"Outdoor air demand": "46.5"})


def test_birth_message_resends_discovery_and_state(tmp_path, port):
    with (
        run_broker(tmp_path, port),
        subscribe_to_broker(port) as subscriber,
        run_service_in_process(tmp_path, format_site(port)),
    ):
        wait_for_entities(subscriber, TWO_PEOPLE)
        subscriber.messages.clear()
        subscriber.client.publish("homeassistant/status", "online")
        wait_for_entities(subscriber, TWO_PEOPLE)


def test_start_and_stop_raise_no_camera_alarm(tmp_path, port):
    # The second camera's first reading is due half an interval after the start.
    site_toml = format_site(port).replace("every = 0.5", "every = 2") + SECOND_ROOM_TOML
    set_camera_frame(tmp_path, "b", 1)
    with run_broker(tmp_path, port), subscribe_to_broker(port) as subscriber:
        with run_service_in_process(tmp_path, site_toml):
            wait_for_entities(subscriber, {"People": "1"})
        wait_until(lambda: subscriber.get_payload(STATUS_TOPIC) == "offline")
        wait_until(lambda: "stopped" in subscriber.get_payload("headcount/hq/2/state"))
    messages = subscriber.messages
    camera_states = [
        render_entities(dict(messages[:count])).get("Camera") for count in range(len(messages))
    ]
    assert "OFF" in camera_states
    assert "ON" not in camera_states
    assert json.loads(subscriber.get_payload("headcount/hq/1/state"))["occupancy"] is None


def test_next_run_removes_entities_before_their_states(tmp_path, port):
    set_camera_frame(tmp_path, "b", 1)
    site_toml = format_site(port, camera_settings=ZONES_SETTING) + SECOND_ROOM_TOML
    with run_broker(tmp_path, port), subscribe_to_broker(port) as subscriber:
        with run_service(tmp_path, site_toml) as service:
            wait_for_entities(subscriber, {"Left": "2", "People": "1"})
            service.process.kill()
        wait_until(lambda: subscriber.get_payload(STATUS_TOPIC) == "offline")  # the will
        set_camera_frame(tmp_path, "a", 0)
        with run_service_in_process(tmp_path, format_site(port)):
            empty_room = {"People": "0", "Occupancy": "OFF", "Outdoor air demand": "9.0"}
            wait_until(lambda: subscriber.get_entities() == TWO_PEOPLE | empty_room)
            wait_until(lambda: subscriber.get_payload("headcount/hq/2/state") == "")
    deleted_topics = [topic for topic, payload in subscriber.messages if not payload]
    # The second room's three entities and both zones', then one room state and two zone states.
    assert [topic.endswith("/config") for topic in deleted_topics] == [True] * 13 + [False] * 5


@pytest.mark.parametrize(
    ("acl_rules", "denied_topic"),
    [
        ("topic read #\ntopic write headcount/hq/status", "homeassistant/"),
        ("topic readwrite homeassistant/#\ntopic readwrite headcount/hq/status", "hq/1/state"),
    ],
    ids=["all-room-topics", "state-topic"],
)
def test_health_is_degraded_until_the_acl_allows_delivery(
    tmp_path, port, monkeypatch, acl_rules, denied_topic
):
    monkeypatch.setattr(retained_messages, "ECHO_TIMEOUT_SECONDS", 0.5)
    (tmp_path / "acl").write_text(acl_rules + "\n")
    with (
        run_broker(tmp_path, port, "allow_anonymous true\nacl_file acl") as broker,
        run_service_in_process(tmp_path, format_site(port)) as service,
    ):
        wait_for_problem(service, denied_topic)
        wait_for_problem(service, "ACL")
        assert 'headcount_output_up{output="mqtt"} 0' in service.get("/metrics").text
        (tmp_path / "acl").write_text("topic readwrite #\n")
        broker.send_signal(signal.SIGHUP)
        wait_until_healthy(service)
        with subscribe_to_broker(port) as subscriber:
            wait_for_entities(subscriber, TWO_PEOPLE)


@pytest.fixture
def tls_port(tmp_path, port):
    """The port of a running broker that requires TLS and the login u:hunter2."""
    write_certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "u", "hunter2"], check=True)
    with run_broker(tmp_path, port, "certfile cert.pem\nkeyfile key.pem\npassword_file users"):
        yield port


LOGIN_TEMPLATE = 'username = "u"\npassword = "{password}"\n'
TLS_SETTINGS = 'tls = true\nca_file = "cert.pem"'


def test_state_is_delivered_over_tls_with_a_login(tmp_path, tls_port):
    site_toml = format_site(tls_port, LOGIN_TEMPLATE.format(password="hunter2") + TLS_SETTINGS)
    with (
        run_service_in_process(tmp_path, site_toml),
        subscribe_to_broker(tls_port, tmp_path / "cert.pem", ("u", "hunter2")) as subscriber,
    ):
        wait_for_entities(subscriber, TWO_PEOPLE)


@pytest.mark.parametrize(
    ("tls_settings", "password", "expected_cause"),
    [
        ("tls = true", "hunter2", "certificate"),
        (TLS_SETTINGS, "incorrect", "Not authorized"),
        ("", "hunter2", "closed"),
    ],
    ids=["untrusted-certificate", "incorrect-password", "no-tls"],
)
def test_health_names_the_cause_of_a_failed_connection(
    tmp_path, tls_port, tls_settings, password, expected_cause
):
    site_toml = format_site(tls_port, LOGIN_TEMPLATE.format(password=password) + tls_settings)
    with run_service_in_process(tmp_path, site_toml) as service:
        wait_for_problem(service, expected_cause)
