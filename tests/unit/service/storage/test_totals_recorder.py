"""From frames to served and stored totals, on a simulated clock."""

import sqlite3
from contextlib import closing

import pytest

from headcount.analytics.zones import Zones
from test_support.doors import (
    DOOR_TOML,
    QUEUE_TOML,
    make_door_site_toml,
    make_row_points,
    make_walk_frames,
    parse_local_time,
)

DOORS_SITE = make_door_site_toml('occupancy_from = "doors"')
BEFORE_RESET = "2027-01-11T02:59:58"


def get_door_totals(service):
    line = service.state.lines["door"]
    return line["in"], line["out"]


def start_after_reset(start_service, site_toml=DOORS_SITE):
    service = start_service(site_toml, BEFORE_RESET)
    service.hold_frame([], 2)
    assert service.state.occupancy == 0
    return service


def count_rows(service, table):
    with closing(sqlite3.connect(service.runtime.database.path)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_occupancy_from_doors_is_unknown_until_it_is_set(start_service):
    service = start_service(DOORS_SITE)
    assert service.state.occupancy is None
    assert "reset at 03:00" in service.client.get("/healthz").json()["problems"][0]
    service.set_occupancy(4).raise_for_status()
    service.cross_door("in", 3)
    service.cross_door("out")
    assert (service.state.occupancy, service.state.problem) == (6, None)


def test_occupancy_from_doors_is_never_negative(start_service):
    service = start_after_reset(start_service)
    service.cross_door("out", 2)
    assert service.state.occupancy == 0
    service.cross_door("in")
    doors = service.state.doors
    assert (service.state.occupancy, doors["imbalance"], doors["unmatched_exits"]) == (1, -1, 2)


def test_reset_empties_the_room_and_reports_the_imbalance_as_its_error(start_service):
    site_toml = make_door_site_toml('occupancy_from = "doors"\nmax_door_gap = 86400')
    service = start_after_reset(start_service, site_toml)
    service.cross_door("in", 3)
    service.cross_door("out")
    service.advance_clock(86_400 - 30)
    service.hold_frame([], 1)
    assert service.state.occupancy == 2
    service.hold_frame([], 15)
    assert (service.state.occupancy, service.state.doors["error"]) == (0, 2)
    errors = service.client.get_room("Shop", "/totals")["door_errors"]
    assert errors == [{"time": parse_local_time("2027-01-12T03:00"), "imbalance": 2}]


def test_dropout_invents_no_crossing_and_makes_the_occupancy_unknown(start_service):
    service = start_after_reset(start_service)
    service.cross_door("in")
    service.hold_frame(make_row_points(1, 0.4), 3)
    service.hold_frame(None, 60)
    assert not service.state.lines["door"]["counting"]
    assert service.set_occupancy(1).status_code == 409
    service.hold_frame(make_row_points(1, 0.6), 3)
    assert get_door_totals(service) == (1, 0)
    assert service.state.occupancy is None and service.state.doors["needs_count"]
    service.runtime.totals_recorder.flush_totals()
    total = service.client.get_room("Shop", "/totals")["lines"]["door"]["total"]
    assert total["known_seconds"] == pytest.approx(20, abs=3)


def test_day_with_a_gap_has_no_error(start_service):
    service = start_after_reset(start_service)
    service.cross_door("in")
    service.kill_and_restart(downtime_seconds=86_400 - 20)
    service.hold_frame([], 15)
    assert (service.state.occupancy, service.state.doors["error"]) == (0, None)


def test_one_damaged_frame_is_no_gap(start_service):
    service = start_after_reset(start_service)
    service.play_frames([[], None, []])
    assert service.state.occupancy == 0


@pytest.mark.parametrize(("downtime_seconds", "expected_occupancy"), [(0, 2), (60, None)])
def test_kill_keeps_the_served_totals(start_service, downtime_seconds, expected_occupancy):
    service = start_after_reset(start_service)
    service.play_frames(make_walk_frames("in", 2))
    assert get_door_totals(service) == (2, 0)
    service.kill_and_restart(downtime_seconds)
    assert get_door_totals(service) == (2, 0)
    service.hold_frame([], 1)
    assert service.state.occupancy == expected_occupancy
    service.cross_door("in")
    assert get_door_totals(service) == (3, 0)


def test_totals_are_served_only_once_they_are_stored(start_service):
    service = start_after_reset(start_service)
    with service.runtime.database.open_transaction() as connection:
        connection.execute("PRAGMA query_only = ON")
    service.cross_door("in", 2)
    assert (get_door_totals(service), service.state.occupancy) == ((0, 0), 2)
    assert "cannot be written" in service.runtime.totals_recorder.error_message
    connection.execute("PRAGMA query_only = OFF")
    service.hold_frame([], 6)
    assert get_door_totals(service) == (2, 0)
    assert service.runtime.totals_recorder.error_message is None


def test_midnight_restarts_only_the_totals_of_today(start_service):
    service = start_service(make_door_site_toml(), "2027-01-11T23:59:45")
    service.cross_door("in", 2)
    assert service.state.lines["door"]["in_today"] == 2
    service.hold_frame([], 5)
    assert service.state.lines["door"]["in_today"] == 0
    service.cross_door("in")
    line = service.state.lines["door"]
    assert (line["in"], line["in_today"]) == (3, 1)


def test_repeated_hour_keeps_both_of_its_intervals(start_service):
    service = start_service(make_door_site_toml(), "2027-10-31T02:30")
    service.cross_door("in", 2)
    service.advance_clock(3600)
    service.cross_door("in")
    rows = [row.split(",") for row in service.client.get("/api/rooms/Shop/lines.csv").text.split()]
    assert [(row[3], row[4]) for row in rows[1:]] == [
        ("2027-10-31T02:30:00+02:00", "2"),
        ("2027-10-31T02:45:00+02:00", ""),
        ("2027-10-31T02:30:00+01:00", "1"),
    ]
    assert service.state.lines["door"]["in_today"] == 3


def test_someone_hidden_for_seconds_is_one_stored_stay(start_service):
    service = start_service(make_door_site_toml(zones_toml=QUEUE_TOML))
    for person_count, seconds in [(1, 12), (0, 3), (1, 11)]:
        service.hold_frame(make_row_points(person_count, 0.5), seconds)
    assert service.state.zone_details["Queue"].longest_stay_s == 20
    service.hold_frame([], 10)
    service.kill_and_restart()
    details = service.state.zone_details["Queue"]
    assert (details.stays, details.median_stay_s) == (1, pytest.approx(25, rel=0.025))


def test_time_at_capacity_is_stored_for_room_and_zone(start_service):
    service = start_service(make_door_site_toml("capacity = 3\nhold = 0", QUEUE_TOML))
    service.hold_frame(make_row_points(2, 0.5), 12)
    assert (service.state.full, service.state.zone_details["Queue"].full) == (False, True)
    service.hold_frame(make_row_points(3, 0.5), 10)
    service.runtime.totals_recorder.flush_totals()
    totals = service.client.get_room("Shop", "/totals")
    zone = totals["zones"]["Queue"]
    assert (zone["capacity"], zone["total"]["peak"]) == (2, 3)
    assert totals["full_seconds"] == pytest.approx(10, abs=2)
    assert zone["total"]["full_seconds"] == pytest.approx(22, abs=2)


@pytest.mark.parametrize(("hold", "expected_occupancy"), [(0, 0), (30, 1)])
def test_hold_setting_delays_a_departure(start_service, hold, expected_occupancy):
    service = start_service(make_door_site_toml(f"hold = {hold}", zones_toml=""))
    service.hold_frame(make_row_points(1, 0.5), 6)
    service.hold_frame([], 15 if hold else 4)
    assert service.state.occupancy == expected_occupancy


@pytest.mark.parametrize(("views", "expected_total"), [("add", 2), ("overlap", 1)])
def test_line_in_two_cameras_combines_by_views(start_service, views, expected_total):
    site_toml = make_door_site_toml(f'views = "{views}"').replace(
        "cameras = [", f'cameras = [{{ source = "b.bmp", zones = {{ {DOOR_TOML} }} }}, '
    )
    service = start_service(site_toml)
    service.cross_door("in")
    assert get_door_totals(service) == (expected_total, 0)


def test_only_the_named_doors_change_the_occupancy(start_service):
    zones_toml = DOOR_TOML.replace("}]", '}, { name = "aisle", points = [[0, 0.45], [1, 0.45]] }]')
    site_toml = make_door_site_toml('occupancy_from = "doors"\ndoors = ["door"]', zones_toml)
    service = start_after_reset(start_service, site_toml)
    service.cross_door("in")
    assert (service.state.occupancy, service.state.lines["aisle"]["in"]) == (1, 1)


def test_door_name_without_a_line_is_a_problem(start_service):
    service = start_service(make_door_site_toml('occupancy_from = "doors"\ndoors = ["dor"]'))
    assert "['dor']" in service.state.problem


def test_redrawn_line_keeps_its_totals(start_service):
    service = start_service(make_door_site_toml())
    service.cross_door("in")
    zones = Zones.model_validate({"lines": [{"name": "door", "points": [[0, 0.55], [1, 0.55]]}]})
    service.runtime.save_zones(service.runtime.rooms[0], 0, zones)
    service.cross_door("in")
    assert get_door_totals(service) == (2, 0)


def test_room_without_history_counts_but_stores_nothing(start_service):
    site_toml = make_door_site_toml('occupancy_from = "doors"\nhistory = false')
    service = start_after_reset(start_service, site_toml)
    service.cross_door("in", 2)
    assert (get_door_totals(service), service.state.occupancy) == ((2, 0), 2)
    assert [count_rows(service, table) for table in ("series", "door_counts")] == [0, 0]


def test_purge_deletes_totals_and_spot_checks_but_keeps_the_occupancy(start_service):
    service = start_after_reset(start_service)
    service.cross_door("in", 2)
    client = service.client
    client.post("/api/rooms/Shop/spot-checks", json={"count": 2}, headers=client.write_headers)
    tables = ("series", "intervals", "door_counts", "spot_checks")
    assert all(count_rows(service, table) for table in tables)
    client.delete("/api/rooms/Shop/history", headers=client.write_headers).raise_for_status()
    assert not any(count_rows(service, table) for table in tables)
    state = service.state
    assert (get_door_totals(service), state.doors["in"], state.occupancy) == ((0, 0), 0, 2)


def test_partial_purge_does_not_lower_a_running_total(start_service):
    service = start_service(make_door_site_toml())
    service.cross_door("in", 2)
    service.advance_clock(3600)
    service.cross_door("in")
    client, parameters = service.client, {"before": "2027-01-11T12:30"}
    client.delete("/api/rooms/Shop/history", params=parameters, headers=client.write_headers)
    line = service.state.lines["door"]
    assert (line["in"], line["in_today"]) == (3, 1)
