import struct
import time

import pytest

from test_support.history import insert_readings, read_changes


@pytest.fixture
def database(client):
    """The history holds one current row, with occupancy 2."""
    client.delete("/api/rooms/A/history", headers=client.write_headers)
    insert_readings(client.runtime.database, [(time.time(), 2)])
    return client.runtime.database


@pytest.mark.parametrize(
    "query", ["history?since=soon", "history?since=0001-01-01", "usage?days=nan"]
)
def test_invalid_period_is_refused(client, query):
    assert client.get(f"/api/rooms/A/{query}").status_code == 422


def test_unknown_room_is_not_found(client):
    assert client.get("/api/rooms/Nowhere/history").status_code == 404


def test_until_excludes_later_rows(client, database):
    assert client.get_room("A", "/history?until=2020-01-01") == []


def test_last_day_excludes_rows_dated_in_the_future(client, database):
    insert_readings(database, [(time.time() + 10**8, 5)])
    assert client.get_occupancy_history("A") == [2, None]


@pytest.mark.parametrize("query", ["until=2020-01-01", "before=", "before=20200101"])
def test_mistyped_purge_deletes_nothing(client, database, query):
    response = client.delete(f"/api/rooms/A/history?{query}", headers=client.write_headers)
    assert response.status_code == 422 and client.get_occupancy_history("A") == [2]


def test_purge_leaves_no_row_in_any_file(client, database):
    ((timestamp, _),) = read_changes(database)
    client.delete("/api/rooms/A/history", headers=client.write_headers).raise_for_status()
    assert client.get_occupancy_history("A") == []
    # The rooms table keeps the time of the last reading, so match the row with its occupancy.
    stored_row = struct.pack(">db", timestamp, 2)
    assert not any(stored_row in path.read_bytes() for path in database.path.parent.iterdir())
