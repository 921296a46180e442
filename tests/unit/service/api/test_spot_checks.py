import pytest

from test_support.doors import make_door_site_toml, make_row_points

PATH = "/api/rooms/Shop/spot-checks"


@pytest.fixture
def service(start_service):
    """A room with three people."""
    service = start_service(make_door_site_toml())
    service.hold_frame(make_row_points(3, 0.2), 5)
    return service


def add_check(service, count):
    return service.client.post(PATH, json={"count": count}, headers=service.client.write_headers)


def test_checks_give_error_and_bias(service):
    assert service.client.get(PATH).json() == {"checks": [], "summary": None}
    assert [add_check(service, count).json()["error"] for count in (3, 2, 7)] == [0, 1, -4]
    response = service.client.get(PATH).json()
    assert [check["count"] for check in response["checks"]] == [7, 2, 3]
    expected = {"checks": 3, "mae": 5 / 3, "bias": -1, "nmae": 0.2, "within_one": 2 / 3}
    assert response["summary"] == pytest.approx(expected, abs=1e-4)


def test_check_of_an_unknown_room_is_refused(service):
    service.hold_frame(None, 1)
    response = add_check(service, 3)
    assert (response.status_code, "connection was lost" in response.text) == (409, True)


def test_invalid_counts_are_refused(service):
    counts = [-1, 2.5, "3", True, None, 10**30]
    assert {add_check(service, count).status_code for count in counts} == {422}


def test_check_can_be_deleted_once(service):
    check_id, client = add_check(service, 30).json()["id"], service.client
    paths = [f"{PATH}/{value}" for value in (check_id, check_id, 10**30)]
    responses = [client.delete(path, headers=client.write_headers) for path in paths]
    assert [response.status_code for response in responses] == [204, 404, 404]
    assert client.get(PATH).json()["checks"] == []


def test_changes_need_the_change_token(service):
    client = service.client
    assert client.post(PATH, json={"count": 1}).status_code == 403
    assert client.delete(f"{PATH}/1").status_code == 403
    assert client.put("/api/rooms/Shop/occupancy", json={"count": 1}).status_code == 403
