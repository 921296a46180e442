"""The service, in a subprocess or in-process, and an MQTT broker, all on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from headcount.service.api.app import create_app
from headcount.service.api.auth import AccessTokens
from headcount.service.config.loader import load_site_config
from headcount.service.runtime import ServiceRuntime
from test_support.paths import HEADCOUNT_COMMAND, REPOSITORY_ROOT
from test_support.predictors import make_fake_predictor
from test_support.rooms import ROOM_SIZE, make_room_image

READ_TOKEN, WRITE_TOKEN = "r" * 16, "c" * 16
TOKENS = {"HEADCOUNT_READ_TOKEN": READ_TOKEN, "HEADCOUNT_CHANGE_TOKEN": WRITE_TOKEN}
FAKE_SERVICE_COMMAND = [sys.executable, "-m", "test_support.fake_service"]


def skip_without_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def wait_until(condition, seconds=60):
    """Return the first truthy result of `condition`. The timeout only ends a failing test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {seconds} s"
        time.sleep(0.05)
    return result


def set_camera_frame(directory, name, person_count):
    """Write NAME.bmp, a source that is reread at every reading. None writes a black frame."""
    if person_count is None:
        image = Image.new("RGB", ROOM_SIZE)
    else:
        image = Image.fromarray(make_room_image(person_count))
    image.save(directory / "temporary.bmp")
    (directory / "temporary.bmp").replace(directory / f"{name}.bmp")


def make_bearer_headers(token):
    return {"Authorization": f"Bearer {token}"}


class RoomQueries:
    """Room queries for an HTTP client."""

    def get_room(self, name, suffix=""):
        return self.get(f"/api/rooms/{quote(name, safe='')}{suffix}").raise_for_status().json()

    def wait_for_occupancy(self, name, occupancy):
        def get_matching_state():
            state = self.get_room(name)
            has_started = "starting" not in str(state["problem"])
            return has_started and state["occupancy"] == occupancy and state

        return wait_until(get_matching_state)

    def get_occupancy_history(self, name):
        return [row["occupancy"] for row in self.get_room(name, "/history")]


class ServiceClient(RoomQueries, httpx.Client):
    """A client of a service subprocess."""

    def __init__(self, process, log_path):
        self.process, self.log_path = process, log_path
        match = wait_until(
            lambda: process.poll() or re.search(r"Serving on (\S+)\n", log_path.read_text())
        )
        assert process.poll() is None, log_path.read_text()
        super().__init__(base_url=match[1], timeout=60, trust_env=False, verify=False)

    @property
    def sign_in_link(self):
        match = re.search(r"http\S+#token=\S+", self.log_path.read_text())
        return match and match[0]

    @property
    def write_headers(self):
        link = self.sign_in_link
        return make_bearer_headers(link.partition("#token=")[2] if link else WRITE_TOKEN)


class InProcessClient(RoomQueries, TestClient):
    """A client of `runtime`'s application, without a socket."""

    write_headers = make_bearer_headers(WRITE_TOKEN)

    def __init__(self, runtime):
        self.runtime = runtime
        tokens = AccessTokens(runtime.site.web.read_token, WRITE_TOKEN)
        super().__init__(create_app(runtime, make_fake_predictor(), tokens), "http://127.0.0.1")


def write_site_config(directory, site_toml):
    (directory / "site.toml").write_text(site_toml, "utf-8")
    return load_site_config(directory / "site.toml")


def create_runtime(directory, site_toml, predictor=None):
    site = write_site_config(directory, site_toml)
    return ServiceRuntime(
        site, predictor or make_fake_predictor(), directory / "site-data", thread_count=1
    )


@contextmanager
def run_service_in_process(directory, site_toml, predictor=None):
    runtime = create_runtime(directory, site_toml, predictor)
    try:
        with runtime.run_workers():
            yield InProcessClient(runtime)
    finally:
        runtime.database.close()


@contextmanager
def run_service(directory, site_toml=None, env=None, use_fake_predictor=True, port=0, program=None):
    """Run `headcount serve`. Fails the test on a traceback or an unclean exit."""
    program = program or (FAKE_SERVICE_COMMAND if use_fake_predictor else HEADCOUNT_COMMAND)
    command = [*program, "serve"]
    if site_toml is not None:
        (directory / "site.toml").write_text(site_toml, "utf-8")
        command.append("site.toml")
    python_path = os.pathsep.join(filter(None, [str(REPOSITORY_ROOT), os.getenv("PYTHONPATH")]))
    environment = (
        os.environ
        | {"PYTHONPATH": python_path, "XDG_CONFIG_HOME": str(directory / "config")}
        | (env or {})
    )
    log_path = directory / "serve.log"
    with (
        log_path.open("w") as log_file,
        subprocess.Popen(
            [*command, "--port", str(port)], cwd=directory, stderr=log_file, env=environment
        ) as process,
    ):
        try:
            with ServiceClient(process, log_path) as client:
                yield client
        finally:
            process.terminate()
    log_text = log_path.read_text()
    assert "Traceback" not in log_text and process.returncode in (0, -9), log_text


@contextmanager
def run_broker(directory, port, settings="allow_anonymous true"):
    user = "user root" if os.geteuid() == 0 else ""
    (directory / "broker.conf").write_text(f"{user}\nlistener {port} 127.0.0.1\n{settings}\n")

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = ["mosquitto", "-c", "broker.conf"]
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_listening)
            yield process
        finally:
            process.kill()


def write_certificate(directory):
    """Write a self-signed cert.pem and its key.pem, for 127.0.0.1."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
