"""A room's current state: renaming, removal, capacity, the sign, doors and spot checks."""

from playwright.sync_api import expect

from test_support.browser import click_button, click_dialog_button
from test_support.page_site import (
    FULL_FRAME_POLYGON,
    SITE,
    get_statistic,
    open_path,
    open_room,
    reload_site,
    save_zone,
    save_zones,
)
from test_support.service import set_camera_frame

DOOR_LINE = {"name": "Door", "points": [[0, 0.9], [1, 0.9]]}


def test_open_page_follows_a_renamed_room(page, service):
    open_room(page, service)
    reload_site(service, SITE.replace('"A"', '"Renamed"'))
    expect(page.get_by_role("heading", name="Renamed")).to_be_visible()
    click_button(page, "Week")
    expect(page.get_by_role("img", name="People by weekday")).to_be_visible()


def test_open_page_reports_a_removed_room(page, service):
    open_room(page, service)
    state_badge = page.locator(".badge", has_text="Occupied")
    expect(state_badge).to_be_visible()
    reload_site(service, SITE.replace('"A"', '"Other"').replace("a.bmp", "b.bmp"))
    expect(page.get_by_text("This room is gone")).to_be_visible()
    expect(page.get_by_text("Occupied", exact=True)).to_have_count(0)


def test_hidden_tab_closes_its_event_stream_and_catches_up(page, service):
    script = """isHidden => {
        Object.defineProperty(document, "hidden", {value: isHidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    open_path(page, service, "/sign/1")
    expect(page.locator(".sign-count")).to_have_text("2")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/api/events")):
        page.evaluate(script, True)
    set_camera_frame(service.log_path.parent, "a", 3)
    page.evaluate(script, False)
    expect(page.locator(".sign-count")).to_have_text("3")


def test_long_zone_name_does_not_widen_the_page(page, service):
    zone_name = "W" * 100
    save_zone(service, zone_name)
    for path in ("/", "/room/1", "/room/1/1"):
        open_path(page, service, path)
        expect(page.get_by_text(zone_name).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_sign_shows_space_then_full_then_unknown(page, service):
    reload_site(service, f"{SITE}capacity = 3\n")
    open_room(page, service)
    page.get_by_role("link", name="Door sign").click()
    for person_count, count_text, message in (
        (2, "2 of 3", "Space available"),
        (3, "3 of 3", "Full. Please wait"),
        (None, "? of 3", "Count unavailable"),
    ):
        set_camera_frame(service.log_path.parent, "a", person_count)
        expect(page.locator(".sign-count")).to_have_text(count_text)
        expect(page.get_by_text(message)).to_be_in_viewport(ratio=1)


def test_full_zone_is_marked_and_has_its_own_sign(page, service):
    zone = {"name": "Till 1/2 #%", "polygon": FULL_FRAME_POLYGON, "capacity": 2, "area_m2": 8}
    save_zones(service, {"zones": [zone]})
    open_room(page, service)
    zone_table = page.get_by_role("table", name="Zones")
    expect(zone_table.get_by_text("Full")).to_be_visible()
    expect(zone_table).to_contain_text("0.25/m²")
    page.get_by_role("link", name="2 of 2").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(zone["name"])
    expect(page.get_by_text("Full. Please wait")).to_be_visible()


def test_door_occupancy_is_set_and_reset(page, service):
    save_zones(service, {"lines": [DOOR_LINE]})
    reload_site(service, f'{SITE}occupancy_from = "doors"\n')
    open_room(page, service)
    expect(page.get_by_text("Enter how many people are inside")).to_be_visible()
    expect(page.get_by_role("table", name="Crossings today")).not_to_contain_text("Not counting")
    page.get_by_label("People inside").fill("12")
    click_button(page, "Set")
    expect(page.locator(".count")).to_have_text("12")
    assert service.get_room("A")["occupancy"] == 12
    click_button(page, "Reset to 0")
    click_dialog_button(page, "Reset")
    expect(page.locator(".count")).to_have_text("0")


def test_short_history_is_not_shown_as_wholly_unknown(page, service):
    open_room(page, service)
    click_button(page, "Year")
    expect(get_statistic(page, "Known").first).to_have_text("<1%")


def test_spot_checks_give_error_and_bias_and_can_be_deleted(page, service):
    open_room(page, service)
    for count in (1, 6):  # the service counts 2, so the errors are +1 and -4
        page.get_by_label("I count now").fill(str(count))
        click_button(page, "Record")
        expect(page.get_by_text(f"you counted {count}, the service 2")).to_be_visible()
    for label, expected_text in (("Mean error", "2.5"), ("Bias", "-1.5"), ("Within one", "50%")):
        expect(get_statistic(page, label)).to_have_text(expected_text)
    click_button(page, "All checks")
    page.get_by_label("Delete this check").first.click()
    click_dialog_button(page, "Delete")
    expect(get_statistic(page, "Bias")).to_have_text("+1")
    click_button(page, "Delete history")
    click_dialog_button(page, "Delete")
    expect(get_statistic(page, "Bias")).to_have_count(0)


def test_report_downloads_for_the_selected_period(page, service):
    page.goto(service.sign_in_link)
    click_button(page, "Download report")
    page.get_by_label("Period").select_option("30")
    with page.expect_download() as download_info, page.expect_request("**/api/report?days=30"):
        click_dialog_button(page, "Download")
    assert download_info.value.suggested_filename == "headcount-report.html"
    assert download_info.value.path().read_text("utf-8").startswith("<!doctype html>")
