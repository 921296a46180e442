from contextlib import closing
from unittest import mock

import numpy as np
import pytest

from headcount.core.reading import Reading
from headcount.core.results import People
from headcount.service.camera_worker import CameraSnapshot
from test_support.service import InProcessClient, create_runtime

SITE = '[[rooms]]\nname = "A"\narea_m2 = 30\nuse = "conference"\ncameras = [{ source = "a.bmp" }]'


@pytest.fixture
def client(tmp_path):
    runtime = create_runtime(tmp_path, SITE)
    with closing(runtime.database):
        yield InProcessClient(runtime)


def test_density_warning_reaches_state_airflow_metrics_and_advice(client):
    people = People(np.zeros((1, 2)), np.ones(1), 64, 48, None, warning="too dense")
    snapshot = CameraSnapshot(Reading(0, 0, people, occupancy=1))
    client.runtime.rooms[0].cameras[0].get_snapshot = lambda: snapshot
    state = client.get_room("A")
    assert (state["warning"], state["outdoor_air_l_s"]) == ("too dense", 46.5)
    assert 'headcount_room_too_dense{room="A"} 1.0' in client.get("/metrics").text
    assert client.get("/healthz").json()["advice"] == ["A, camera 1: too dense"]


def test_camera_without_a_reading_becomes_a_problem(client):
    assert client.get("/healthz").json()["status"] == "ok"
    with mock.patch("headcount.service.camera_worker.STALE_AFTER_SECONDS", -1):
        assert "no reading for" in client.get("/healthz").json()["problems"][0]
