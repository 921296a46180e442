"""A room's history charts."""

import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest
from playwright.sync_api import expect

from headcount.service.storage.intervals import (
    IntervalTotals,
    SeriesKey,
    add_interval_totals,
    compute_interval_start,
)
from headcount.service.storage.stay_histogram import compute_bin_index
from test_support.browser import click_button, get_button
from test_support.page_site import SITE, get_statistic, open_room, reload_site


@pytest.fixture(scope="module")
def recorded_totals(shared_service):
    """One interval, half an hour ago, of the line Gate and the zone Queue."""
    stay_counts = Counter({compute_bin_index(20): 8, compute_bin_index(70): 2})
    totals_by_key = {
        SeriesKey("line", "Gate"): IntervalTotals(known_seconds=900, in_count=7, out_count=3),
        SeriesKey("zone", "Queue"): IntervalTotals(
            known_seconds=900, person_seconds=1350, peak=4, stay_counts_by_bin=stay_counts
        ),
    }
    start_time = compute_interval_start(time.time() - 1800)
    database_path = shared_service.log_path.parent / "site-data" / "history.sqlite"
    with closing(sqlite3.connect(database_path, timeout=60)) as connection, connection:
        for key, totals in totals_by_key.items():
            add_interval_totals(connection, 1, key, start_time, totals)


def get_chart(container, title):
    return container.locator(f".chart:has(h3:text-is('{title}'))")


def test_charts_show_the_value_of_a_tapped_bar(page, service, recorded_totals):
    open_room(page, service)
    click_button(page, "Hour")
    expect(page.locator(".history-charts")).to_have_attribute("aria-busy", "false")
    for group_name, title, expected_text in (
        ("Line: Gate", "Crossings over time", "7 in, 3 out"),
        ("Zone: Queue", "People in the zone", "mean 1.5, peak 4"),
        ("Zone: Queue", "Waiting time", "median 20 s, 90th percentile 70 s, 10 stays"),
    ):
        chart = get_chart(page.get_by_role("region", name=group_name), title)
        chart.locator("path:not(.fill-unknown)").first.tap(position={"x": 5, "y": 2})
        expect(chart.locator(".chart-readout:not(.muted)")).to_contain_text(expected_text)


def test_chart_is_read_by_keyboard_and_a_gap_is_unknown(page, service, recorded_totals):
    open_room(page, service)
    line_group = page.get_by_role("region", name="Line: Gate")
    expect(get_statistic(line_group, "In minus out")).to_have_text("+4")
    line_group.get_by_role("application").press("Home")
    expect(line_group.locator(".chart-readout")).to_contain_text(": unknown")


def test_crossings_download_as_csv(page, service, recorded_totals):
    open_room(page, service)
    with page.expect_download() as download_info:
        click_button(page, "Crossings CSV")
    assert ",7,3," in download_info.value.path().read_text("utf-8")


def test_period_keeps_the_focus_and_the_week_has_a_color_scale(page, service):
    open_room(page, service)
    get_button(page, "Week").press("Enter")
    legend = get_chart(page, "People by hour of the week").locator(".legend")
    expect(legend).to_contain_text("Mean 0")
    expect(legend.locator(".color-scale")).to_be_visible()
    expect(get_button(page, "Week")).to_be_focused()


def test_disabled_history_is_explained(page, service):
    reload_site(service, f"{SITE}history = false\n")
    open_room(page, service)
    expect(page.get_by_text("History is off for this room")).to_be_visible()
