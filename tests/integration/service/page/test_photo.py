"""Correcting a photo's points in the browser."""

import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from headcount.datasets import read_dataset
from test_support.browser import DESKTOP_VIEWPORT, click_button, drag_by_touch
from test_support.photo_page import (
    PHOTO_POINTS,
    PHOTO_SIZE,
    choose_files,
    download_file,
    expect_count,
    locate_pixel,
    photo_service,
    save_photo,
)
from test_support.views import make_people

__all__ = ["photo_service"]

PHOTO_NAME = "=é, b.png"


@pytest.fixture
def open_photo(tmp_path, photo_service):
    def count_photo(page, expected_count=3):
        page.goto(photo_service.page_url)
        choose_files(page, save_photo(tmp_path / PHOTO_NAME))
        expect_count(page, expected_count)
        return page

    return count_photo


def download_points(page, directory):
    (sample,) = read_dataset(download_file(page, "Labels", directory)).get_split()[1]
    assert sample.image_path == directory / PHOTO_NAME
    return sorted(sample.points.tolist())


def add_point_by_touch(page, pixel=(50, 250)):
    click_button(page, "Add")
    page.touchscreen.tap(*locate_pixel(page, pixel))


def drag_by_mouse(page, stroke):
    page.mouse.move(*stroke[0])
    page.mouse.down()
    page.mouse.move(*stroke[1], steps=3)
    page.mouse.up()


@pytest.mark.parametrize("has_touch", [True, False], ids=["touch", "mouse"])
def test_corrections_download_as_labels(open_page, open_photo, tmp_path, has_touch):
    page = open_photo(open_page() if has_touch else open_page(DESKTOP_VIEWPORT))
    tap = page.touchscreen.tap if has_touch else page.mouse.click
    drag = drag_by_touch if has_touch else drag_by_mouse
    click_button(page, "Add")
    for pixel in [(50, 250), (350, 50)]:
        tap(*locate_pixel(page, pixel))
    expect_count(page, 5)
    click_button(page, "Move")
    drag(page, (locate_pixel(page, PHOTO_POINTS[1]), locate_pixel(page, (150, 200))))
    click_button(page, "Delete")
    tap(*locate_pixel(page, PHOTO_POINTS[0]))
    expect_count(page, 4)
    click_button(page, "Erase")
    drag(page, (locate_pixel(page, (380, 280)), locate_pixel(page, (250, 20))))
    expect_count(page, 2)
    expect(page.locator(".count-card .badge")).to_have_text(["1 added", "2 removed", "1 moved"])
    assert np.allclose(download_points(page, tmp_path), [(50, 250), (150, 200)], atol=2)


def test_keyboard_edits_and_undoes(page, open_photo, tmp_path):
    open_photo(page).locator(".viewer-surface").focus()
    for keys, expected_count in [
        ("d Enter", 2),
        ("Control+z", 3),
        ("m Space ArrowUp ArrowUp Space a ArrowLeft ArrowLeft Enter", 4),
        ("Control+z", 3),
        ("Control+Shift+z", 4),
        ("ArrowUp ArrowRight e Space ArrowLeft ArrowLeft ArrowDown ArrowDown Space", 3),
        ("Control+z", 4),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        expect_count(page, expected_count)
    _, (added_x, added_y), (moved_x, moved_y), _ = download_points(page, tmp_path)
    assert added_x < 190 and added_y < 140
    assert moved_x == pytest.approx(200.5) and moved_y < 140


def test_tap_after_a_pinch_lands_on_the_magnified_pixel(page, open_photo, tmp_path):
    x, y = locate_pixel(open_photo(page), (200, 150))
    click_button(page, "Add")
    drag_by_touch(page, ((x - 30, y), (x - 60, y)), ((x + 30, y), (x + 60, y)))
    page.touchscreen.tap(*locate_pixel(page, (40, 250)))
    expect_count(page, 4)
    assert np.allclose(download_points(page, tmp_path)[1], (120, 200), atol=3)


def test_twenty_thousand_points_are_drawn_and_erased(page, open_photo, photo_service, monkeypatch):
    grid = np.mgrid[1:400:2, 1.5:300:3].reshape(2, -1).T
    monkeypatch.setattr(
        photo_service.predictor, "count_people", lambda image: make_people(grid, PHOTO_SIZE)
    )
    open_photo(page, 20_000)
    screenshot = page.locator("canvas").screenshot()
    click_button(page, "Erase")
    drag_by_touch(page, (locate_pixel(page, (200, 150)), locate_pixel(page, (410, 310))))
    expect(page.locator(".count")).not_to_have_text("20,000")
    assert abs(int(page.locator(".count").inner_text().replace(",", "")) - 15_000) <= 150
    assert page.locator("canvas").screenshot() != screenshot
    click_button(page, "Undo")
    expect_count(page, 20_000)


def test_corrections_survive_a_wrong_file_and_navigation(page, open_photo, tmp_path):
    add_point_by_touch(open_photo(page))
    (tmp_path / "notes.jpg").write_text("not an image")
    choose_files(page, tmp_path / "notes.jpg")
    expect(page.get_by_text("notes.jpg: damaged")).to_be_in_viewport()
    page.get_by_role("link", name="Rooms").click()
    page.go_back()
    expect_count(page, 4)
    click_button(page, "Undo")
    expect_count(page, 3)


def test_reload_and_removal_ask_before_discarding_corrections(page, open_photo):
    add_point_by_touch(open_photo(page))
    click_button(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    with page.expect_event("dialog") as dialog_info:
        page.evaluate("setTimeout(() => location.reload())")
    dialog_info.value.dismiss()
    expect_count(page, 4)


def test_failed_upload_can_be_retried(page, photo_service, tmp_path):
    page.goto(photo_service.page_url)
    page.route("**/api/count*", lambda route: route.abort(), times=1)
    choose_files(page, save_photo(tmp_path / "a.png"))
    expect(page.get_by_text("a.png: The service did not answer")).to_be_in_viewport()
    click_button(page, "Try again")
    expect_count(page, 3)


def test_dropped_photos_with_one_name_get_distinct_names(page, photo_service, tmp_path):
    content = save_photo(tmp_path / "a.png").read_bytes()
    page.goto(photo_service.page_url)
    expect(page.get_by_text("Drop photos")).to_be_visible()
    page.evaluate(
        """(base64) => {
            const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
            const dataTransfer = new DataTransfer();
            for (const suffix of ["", "x", ""]) {
                dataTransfer.items.add(new File([bytes, suffix], "a.png"));
            }
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }""",
        base64.b64encode(content).decode(),
    )
    expect(page.get_by_text("a.png is already here")).to_be_visible()
    expect(page.locator(".item-list button")).to_have_text(["a.png 3", "a-2.png 3"])


def test_known_area_gives_people_per_m2(page, open_photo):
    click_button(open_photo(page), "Area")
    page.get_by_label("Area (m²)").fill("2")
    expect(page.locator(".density-result strong")).to_have_text("1.5 per m²")
    for pixel in [(20, 20), (250, 20), (250, 280), (20, 280)]:
        page.touchscreen.tap(*locate_pixel(page, pixel))
    expect(page.locator(".density-result strong")).to_have_text("1 per m²")
    expect_count(page, 3)


def test_ground_points_give_density_bands_in_the_record(page, open_photo, tmp_path):
    click_button(open_photo(page), "Ground points")
    for pixel in [(20, 20), (380, 20), (380, 290), (20, 290)]:
        page.touchscreen.tap(*locate_pixel(page, pixel))
    page.get_by_label("A to B").fill("40")
    page.get_by_label("B to C").fill("30")
    expect(page.get_by_role("alert")).to_contain_text("give the camera height")
    page.get_by_label("Camera height").fill("16")
    expect(page.locator(".density-result")).to_contain_text("3 people on 972 m²")
    expect(page.locator(".density-result table")).to_be_visible()
    record = download_file(page, "Record to cite", tmp_path).read_text("utf-8")
    assert "3 people stand on 972 m²" in record
