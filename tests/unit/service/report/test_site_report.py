import re
import shutil
from collections import Counter
from contextlib import closing
from html import unescape

import pytest

from headcount.errors import HistoryError, UsageError
from headcount.service.report.site_report import write_site_report
from headcount.service.storage.database import Database
from headcount.service.storage.intervals import (
    ROOM_SERIES,
    IntervalTotals,
    SeriesKey,
    add_interval_totals,
)
from headcount.service.storage.spot_checks import insert_spot_check
from headcount.service.storage.stay_histogram import compute_bin_index
from test_support.doors import make_door_site_toml, parse_local_time
from test_support.history import make_room_config, register_configs
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

NOW = int(parse_local_time("2027-01-11T00:00"))
ROOM_NAME = "<script>Café</script> {{ 7 }}"
SITE_TOML = f"""
timezone = "Europe/Oslo"
[[rooms]]
name = "{ROOM_NAME}"
capacity = 10
area_m2 = 20
use = "conference"
doors = ["door"]
occupancy_from = "doors"
cameras = [{{ source = "rtsp://127.0.0.1/a", password = "${{UNSET_PASSWORD}}" }}]
[[rooms]]
name = "New"
cameras = [{{ source = "a.bmp" }}]
"""


@pytest.fixture
def site_file(tmp_path, monkeypatch):
    """A running service's site. The room was known in the last 42 hours, and full at 13:00."""
    monkeypatch.setattr("time.time", lambda: NOW)
    (tmp_path / "site.toml").write_text(SITE_TOML, "utf-8")
    with closing(Database(tmp_path / "site-data")) as database:
        register_configs(database, make_room_config(ROOM_NAME, 1))
        with database.open_transaction() as connection:
            for start in range(NOW - 42 * 3600, NOW, 900):
                occupancy = 10 if (start - NOW) // 3600 % 24 == 13 else 2
                row = start, 900 * occupancy, occupancy
                connection.execute("INSERT INTO quarters VALUES (1, ?, 900, 900, ?, ?)", row)
            stays = Counter({compute_bin_index(60): 8, compute_bin_index(600): 2})
            for key, totals in {
                ROOM_SERIES: IntervalTotals(full_seconds=900),
                SeriesKey("line", "door"): IntervalTotals(known_seconds=900, in_count=1200),
                SeriesKey("line", "aisle"): IntervalTotals(known_seconds=900, in_count=5),
                SeriesKey("zone", "Queue"): IntervalTotals(4, 900, stay_counts_by_bin=stays),
            }.items():
                add_interval_totals(connection, 1, key, NOW - 900, totals)
            for count in (4, 7):
                insert_spot_check(connection, 1, NOW - 60, count, occupancy=5)
        yield tmp_path / "site.toml"


def create_report(site_file, days=7):
    write_site_report(site_file, None, days, output_path := site_file.with_name("week.html"))
    return output_path.read_text("utf-8")


def read_table(html, table_id):
    table = re.search(f'<table id="{table_id}">(.*?)</table>', html, re.DOTALL)[1]
    header, *rows = (
        [unescape(cell) for cell in re.findall(r"<t[dh]\b[^>]*>([^<]*)</t", row)]
        for row in table.split("<tr>")[1:]
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_rooms_are_compared_in_one_table(site_file):
    room, new_room = read_table(create_report(site_file), "rooms")
    assert room == {
        "Room": ROOM_NAME,
        "Capacity": "10",
        "Mean": "2.4",  # (40 h * 2 + 2 h * 10) / 42 h
        "Peak": "10",
        "Mean use": "24%",
        "Peak use": "100%",
        "Time full": "15.0 min",
        "Peak hour": "13:00",
        "Visitors": "1,200",
        "Air saved, m³": "2,880",  # 8 people * 2.5 L/s * 40 h
        "Unknown": "75%",
    }
    assert (new_room["Peak"], new_room["Unknown"]) == ("\N{EN DASH}", "100%")


def test_waiting_time_and_accuracy_are_reported(site_file):
    html = create_report(site_file)
    (zone,), (accuracy,) = read_table(html, "zones"), read_table(html, "accuracy")
    assert [zone[key] for key in ("Median stay", "90th percentile")] == ["60 s", "9.9 min"]
    assert [accuracy[key] for key in ("Spot checks", "Mean error", "Bias")] == ["2", "1.5", "-0.5"]


@pytest.mark.parametrize("days", [0.01, 1, 365])
def test_file_is_self_contained_and_names_stay_text(site_file, days):
    assert not re.search(r"<script|src=|href=|url\(|\bnan\b", create_report(site_file, days))


@pytest.mark.parametrize("days", [0, -1, 1e9, float("nan")])
def test_invalid_period_is_refused(site_file, days):
    with pytest.raises(UsageError, match="days must be"):
        create_report(site_file, days)


def test_site_file_is_not_overwritten(site_file):
    with pytest.raises(UsageError):
        write_site_report(site_file, None, 7, site_file)


def test_missing_database_is_named_and_not_created(tmp_path):
    (tmp_path / "site.toml").write_text(make_door_site_toml())
    with pytest.raises(HistoryError, match="--data-dir"):
        create_report(tmp_path / "site.toml")
    assert not (tmp_path / "site-data").exists()


def test_released_database_is_read_and_unchanged(tmp_path):
    (tmp_path / "site-data").mkdir()
    shutil.copy(RELEASE_FIXTURE_DIRECTORY / "service" / "site.toml", tmp_path)
    released_path = RELEASE_FIXTURE_DIRECTORY / "service" / "history.sqlite"
    shutil.copy(released_path, database_path := tmp_path / "site-data" / "history.sqlite")
    rooms = read_table(create_report(tmp_path / "site.toml", days=3660), "rooms")
    assert any(room["Peak"].isdigit() for room in rooms)
    assert database_path.read_bytes() == released_path.read_bytes()


def test_command_writes_the_report(site_file, run_cli):
    output_path = site_file.with_name("day.html")
    run_cli("report", site_file, "--days", "1", "--out", output_path)
    assert read_table(output_path.read_text("utf-8"), "rooms")[0]["Unknown"] == "0%"


def test_command_finds_the_site_file_in_the_data_directory(site_file, run_cli):
    data_directory = site_file.with_name("site-data")
    site_file.rename(data_directory / "site.toml")
    output_path = site_file.with_name("day.html")
    run_cli("report", "--data-dir", data_directory, "--days", "1", "--out", output_path)
    assert read_table(output_path.read_text("utf-8"), "rooms")[0]["Unknown"] == "0%"


def test_command_defaults_to_the_site_file_of_the_user(site_file, run_cli, monkeypatch):
    monkeypatch.setattr("typer.get_app_dir", lambda name, roaming: str(site_file.parent))
    output_path = site_file.with_name("day.html")
    run_cli("report", "--days", "1", "--out", output_path)
    assert read_table(output_path.read_text("utf-8"), "rooms")[0]["Unknown"] == "0%"


def test_api_serves_the_report_as_a_download(start_service):
    response = start_service(make_door_site_toml()).client.get("/api/report?days=1")
    assert "attachment" in response.headers["content-disposition"]
    assert [room["Room"] for room in read_table(response.text, "rooms")] == ["Shop"]
