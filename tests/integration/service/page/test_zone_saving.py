"""The zone editor loses neither saved nor unsaved work, and explains its errors."""

import re

import pytest
from playwright.sync_api import expect

from test_support.browser import click_button, click_dialog_button, get_button
from test_support.page_site import (
    SITE,
    ZONES_PATH,
    click_save,
    open_editor,
    open_room,
    reload_site,
    save_zone,
    save_zones,
)


def list_saved_zone_names(service):
    return [zone["name"] for zone in service.get(ZONES_PATH).json()["zones"]]


def test_editor_cannot_save_before_the_zones_are_loaded(page, service):
    page.route("**/zones", lambda route: route.abort())
    open_editor(page, service)
    expect(get_button(page, "Save")).to_be_disabled()
    page.unroute("**/zones")
    expect(page.get_by_label("Name")).to_have_value("Saved")
    click_save(page)
    assert list_saved_zone_names(service) == ["Saved"]


def test_outdated_editor_overwrites_nothing_and_keeps_its_edit(page, service):
    open_editor(page, service)
    page.get_by_label("Name").fill("Local")
    save_zone(service, "Remote")
    click_button(page, "Save")
    expect(page.get_by_text("changed elsewhere")).to_be_in_viewport()
    assert list_saved_zone_names(service) == ["Remote"]
    click_button(page, "Undo")
    click_save(page)
    assert list_saved_zone_names(service) == ["Local"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_save_without_a_response_is_reported_and_can_be_repeated(page, service, is_stored):
    def drop_response(route):
        if is_stored:
            assert route.fetch().ok
        route.abort()

    open_editor(page, service)
    page.get_by_label("Name").fill("Local")
    page.route("**/zones", drop_response, times=1)
    click_button(page, "Save")
    error_message = page.get_by_text("The service did not answer")
    expect(error_message).to_be_in_viewport()
    with page.expect_response("**/view"):
        pass
    expect(error_message).to_be_in_viewport()
    click_save(page)
    assert list_saved_zone_names(service) == ["Local"]


def test_leaving_unsaved_zones_asks_first(page, service):
    open_editor(page, service)
    page.get_by_label("Name").fill("Unsaved")
    page.get_by_role("link", name="Rooms").click()
    click_dialog_button(page, "Keep editing")
    expect(page).to_have_url(re.compile("#/room/1/1$"))
    expect(page.get_by_label("Name")).to_have_value("Unsaved")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as dialog_info:
        page.evaluate("setTimeout(() => location.reload())")
    assert dialog_info.value.type == "beforeunload"


def test_back_discards_unsaved_zones_after_a_confirmation(page, service):
    open_room(page, service)
    page.get_by_text("Draw zones and lines").click()
    page.get_by_label("Name").fill("Unsaved")
    page.evaluate("history.back()")
    click_dialog_button(page, "Discard")
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    assert list_saved_zone_names(service) == ["Saved"]


def test_reset_can_be_undone(page, service):
    open_editor(page, service)
    click_button(page, "Reset")
    click_dialog_button(page, "Discard drawing")
    expect(page.get_by_label("Name")).to_have_count(0)
    assert list_saved_zone_names(service) == []
    click_button(page, "Undo")
    click_save(page)
    assert list_saved_zone_names(service) == ["Saved"]


def test_unsaved_zones_stay_when_the_room_is_removed(page, service):
    open_editor(page, service)
    page.get_by_label("Name").fill("Unsaved")
    reload_site(service, SITE.replace('"A"', '"Other"').replace("a.bmp", "b.bmp"))
    expect(page.get_by_text("This room is gone")).to_be_visible()
    expect(page.get_by_label("Name")).to_have_value("Unsaved")
    expect(get_button(page, "Save")).to_be_disabled()


def test_saving_keeps_pixel_coordinates_and_every_field(page, service):
    polygon = [[10, 20], [701, 20], [333, 411]]
    zones = {
        "size": [768, 432],
        "zones": [{"name": "Queue", "polygon": polygon, "capacity": 4, "area_m2": 2.5}],
        "ignore": [{"polygon": polygon}],
        "lines": [{"name": "Door", "points": polygon}],
    }
    save_zones(service, zones)
    expected_zones = service.get(ZONES_PATH).json()
    open_editor(page, service)
    expect(page.get_by_label("Capacity")).to_have_value("4")
    click_save(page)
    assert service.get(ZONES_PATH).json() == expected_zones


def test_zone_capacity_and_area_are_validated_and_saved(page, service):
    open_editor(page, service)
    page.get_by_label("Area in m²").press_sequentially("12.05")
    page.get_by_label("Capacity").fill("0")
    click_button(page, "Save")
    expect(page.get_by_text("capacity of Saved must be a whole number")).to_be_in_viewport()
    page.get_by_label("Capacity").fill("5")
    click_save(page)
    (zone,) = service.get(ZONES_PATH).json()["zones"]
    assert (zone["area_m2"], zone["capacity"]) == (12.05, 5)


def test_editor_names_its_camera_and_offers_no_drawing_without_a_view(page, service):
    """The response is that of a service with `camera_views = false`, which needs a restart."""
    page.route("**/view", lambda route: route.fulfill(status=404, json={"detail": "views are off"}))
    open_editor(page, service)
    camera_name = service.get_room("A")["cameras"][0]["name"]
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"camera {camera_name}")
    expect(page.get_by_role("heading", name="Camera views are off")).to_be_visible()
    expect(page.get_by_label("Name")).to_have_value("Saved")
    expect(get_button(page, "Add zone")).to_be_disabled()
