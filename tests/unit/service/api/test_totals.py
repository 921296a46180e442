import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from test_support.doors import DOOR_TOML, QUEUE_TOML, make_door_site_toml, make_row_points


@pytest.fixture
def service(start_service):
    """After two entries and two stays of 19 s."""
    zones_toml = f"{DOOR_TOML}, {QUEUE_TOML}".replace("door", "=door")
    service = start_service(make_door_site_toml("capacity = 5", zones_toml))
    service.hold_frame(make_row_points(2, 0.2), 18)
    service.cross_door("in", 2)
    service.runtime.totals_recorder.flush_totals()
    return service


def read_csv(service, file_name):
    content = service.client.get(f"/api/rooms/Shop/{file_name}").content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_csv_files_have_one_row_per_interval(service):
    (line,), (zone,) = read_csv(service, "lines.csv"), read_csv(service, "zones.csv")
    assert (line["line"], line["in"], line["out"]) == ("'=door", "2", "0")
    assert (zone["clock"], zone["peak"], zone["stays"]) == ("2027-01-11T12:00:00+01:00", "2", "2")
    assert float(zone["median_stay_s"]) == pytest.approx(18.6, rel=0.05)
    assert read_csv(service, "lines.csv?since=2027-01-11T12:15") == []


def test_metrics_have_totals_stays_and_capacity(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    samples = {
        (sample.name.removeprefix("headcount_"), sample.labels.get("direction")): sample.value
        for family in families
        for sample in family.samples
    }
    expected_samples = {
        ("line_crossings_total", "in"): 2,
        ("line_crossings_total", "out"): 0,
        ("line_counting", None): 1,
        ("zone_stays_total", None): 2,
        ("zone_median_stay_seconds", None): pytest.approx(18.6, rel=0.05),
        ("zone_capacity", None): 2,
        ("room_capacity", None): 5,
        ("room_full", None): 0,
    }
    assert {key: samples[key] for key in expected_samples} == expected_samples


def test_occupancy_from_cameras_cannot_be_set(service):
    assert service.set_occupancy(3).status_code == 409
