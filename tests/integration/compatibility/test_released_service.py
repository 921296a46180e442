"""The service opens a data directory of version 0.1.0, and keeps that version's API."""

import json
import shutil

import pytest

from test_support.paths import RELEASE_FIXTURE_DIRECTORY, SAMPLE_IMAGE_PATH
from test_support.service import run_service

SERVICE_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "service"
EXPECTED = json.loads((SERVICE_DIRECTORY / "expected.json").read_text("utf-8"))
RELEASED_OPENAPI = json.loads((SERVICE_DIRECTORY / "openapi.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    (directory / "site-data").mkdir()
    shutil.copy(SERVICE_DIRECTORY / "history.sqlite", directory / "site-data")
    for camera_name in "abc":
        shutil.copy(SAMPLE_IMAGE_PATH, directory / f"{camera_name}.png")
    with run_service(directory, (SERVICE_DIRECTORY / "site.toml").read_text("utf-8")) as client:
        yield client


def list_field_paths(schema, openapi, prefix=()):
    """Yield the path of each property in a JSON schema, whatever its components are named."""
    if "$ref" in schema:
        schema = openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for name, property_schema in schema.get("properties", {}).items():
        yield (*prefix, name)
        yield from list_field_paths(property_schema, openapi, (*prefix, name))
    for subschema in filter(None, [schema.get("items"), *schema.get("anyOf", [])]):
        yield from list_field_paths(subschema, openapi, prefix)


def list_api_entries(openapi):
    """Yield each operation, query parameter, request field and response field."""
    for path, operations in openapi["paths"].items():
        # A path parameter's name is not part of a request.
        route = "/".join("*" if "{" in segment else segment for segment in path.split("/"))
        for method, operation in operations.items():
            yield route, method
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "query":
                    yield route, method, "query", parameter["name"]
            bodies = {"request": operation.get("requestBody"), **operation["responses"]}
            for kind in ("request", "200"):
                for content in (bodies.get(kind) or {}).get("content", {}).values():
                    schema = content.get("schema", {})
                    yield from list_field_paths(schema, openapi, (route, method, kind))


def test_api_keeps_every_operation_parameter_and_field(service):
    released_entries = set(list_api_entries(RELEASED_OPENAPI))
    assert ("/api/rooms", "get", "200", "cameras", "heads") in released_entries
    assert not released_entries - set(list_api_entries(service.get("/openapi.json").json()))


def test_metrics_keep_their_names(service):
    metrics_text = service.get("/metrics").text
    assert [name for name in EXPECTED["metrics"] if f"# TYPE {name} " not in metrics_text] == []


def test_rooms_keep_their_numbers(service):
    rooms = service.get("/api/rooms").json()
    assert {room["name"]: room["number"] for room in rooms} == EXPECTED["numbers"]


@pytest.mark.parametrize("room_name", EXPECTED["history"])
def test_history_keeps_its_rows(service, room_name):
    expected_rows = [(row["time"], row["occupancy"]) for row in EXPECTED["history"][room_name]]
    time_range = {"since": expected_rows[0][0], "until": expected_rows[-1][0] + 0.001}
    rows = service.get(f"/api/rooms/{room_name}/history", params=time_range).json()
    assert [(row["time"], row["occupancy"]) for row in rows] == expected_rows


@pytest.mark.parametrize("camera_path", EXPECTED["zones"])
def test_camera_keeps_its_drawn_zones(service, camera_path):
    zones = service.get(f"/api/rooms/{camera_path}/zones").json()
    expected = EXPECTED["zones"][camera_path]
    assert zones["size"] == expected["size"]
    for key in ("zones", "ignore"):
        shapes = [{"name": shape["name"], "polygon": shape["polygon"]} for shape in zones[key]]
        assert shapes == expected[key]
