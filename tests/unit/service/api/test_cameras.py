import pytest

ZONES_PATH = "/api/rooms/A/cameras/1/zones"


def make_zones(name):
    return {"zones": [{"name": name, "polygon": [[0, 0], [1, 0], [1, 1]]}]}


def save_zones(client, name, headers=None, method="PUT"):
    headers = client.write_headers | (headers or {})
    return client.request(method, ZONES_PATH, json=make_zones(name), headers=headers)


def list_zone_names(client):
    return [zone["name"] for zone in client.get(ZONES_PATH).json()["zones"]]


def test_change_with_the_current_etag_is_saved(client):
    response = save_zones(client, "new", {"If-Match": client.get(ZONES_PATH).headers["ETag"]})
    assert list_zone_names(client) == ["new"]
    assert response.headers["ETag"] == client.get(ZONES_PATH).headers["ETag"]


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_change_with_a_stale_etag_is_refused(client, method):
    stale_etag = save_zones(client, "first").headers["ETag"]
    save_zones(client, "second")
    assert save_zones(client, "third", {"If-Match": stale_etag}, method).status_code == 412
    assert list_zone_names(client) == ["second"]


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_change_from_a_browser_needs_an_etag(client, method):
    save_zones(client, "first")
    assert save_zones(client, "second", {"Origin": "http://127.0.0.1"}, method).status_code == 428
    assert list_zone_names(client) == ["first"]


def test_self_intersecting_polygon_is_refused(client):
    zones = {"zones": [{"name": "x", "polygon": [[0, 0], [1, 1], [1, 0], [0, 1]]}]}
    response = client.put(ZONES_PATH, json=zones, headers=client.write_headers)
    assert response.status_code == 422 and "itself" in response.text


def test_views_are_off_by_default(client):
    response = client.get("/api/rooms/A/cameras/1/view", headers=client.write_headers)
    assert "views are off" in response.text
