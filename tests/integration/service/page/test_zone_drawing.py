"""Drawing shapes by touch, mouse and keyboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

from headcount.analytics.zones import Zones
from test_support.browser import (
    DESKTOP_VIEWPORT,
    click_button,
    drag_by_touch,
    get_button,
    get_viewer_position,
)
from test_support.page_site import ZONES_PATH, click_save, open_editor, save_zones

PIXEL_TOLERANCE = 1.5


@pytest.fixture
def open_empty_editor(service):
    def clear_zones_and_open(page):
        save_zones(service, {})
        open_editor(page, service)
        expect(get_button(page, "Add zone")).to_be_enabled()
        return page

    return clear_zones_and_open


@pytest.fixture
def editor(page, open_empty_editor):
    return open_empty_editor(page)


def save_and_load(page, service):
    click_save(page)
    return Zones.model_validate(service.get(ZONES_PATH).json())


def get_handle_centers(page, selector=".vertex"):
    get_viewer_position(page, 0, 0)
    boxes = [handle.bounding_box() for handle in page.locator(selector).all()]
    return np.array([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes])


def tap_offsets(page, offsets):
    """Tap at each pixel offset from the viewer's center."""
    for offset in offsets:
        page.touchscreen.tap(*np.add(get_viewer_position(page, 0.5, 0.5), offset))


def test_small_shape_is_tapped_out_and_closed_at_its_first_corner(editor, service):
    offsets = [(0, 0), (14, 0), (14, 14), (0, 14)]
    click_button(editor, "Add zone")
    tap_offsets(editor, [*offsets, (2, 1)])
    expect(editor.locator(".shape polygon")).to_be_visible()
    centers = get_handle_centers(editor)
    assert np.allclose(centers - centers[0], offsets, atol=PIXEL_TOLERANCE)
    polygon = save_and_load(editor, service).zones[0].polygon
    assert len(polygon) == 4
    assert np.allclose(polygon[0], (0.5, 0.5), atol=0.01)


def test_corner_follows_a_long_touch_drag_as_one_undo_step(editor):
    click_button(editor, "Add zone")
    tap_offsets(editor, [(-100, -60), (100, -60), (0, 0)])
    click_button(editor, "Finish")
    centers = get_handle_centers(editor)
    drag_by_touch(editor, (centers[2], np.add(centers[2], (90, 70))))
    expected_centers = centers + np.array([(0, 0), (0, 0), (90, 70)])
    assert np.allclose(get_handle_centers(editor), expected_centers, atol=PIXEL_TOLERANCE)
    click_button(editor, "Undo")
    assert np.allclose(get_handle_centers(editor), centers, atol=PIXEL_TOLERANCE)


def test_corner_is_removed_down_to_a_triangle(editor, service):
    click_button(editor, "Add mask")
    drag_by_touch(editor, [get_viewer_position(editor, *xy) for xy in ((0.3, 0.3), (0.7, 0.7))])
    rectangle = save_and_load(editor, service).ignore[0].polygon
    editor.touchscreen.tap(*get_handle_centers(editor)[1])
    click_button(editor, "Remove corner")
    editor.touchscreen.tap(*get_handle_centers(editor)[0])
    expect(get_button(editor, "Remove corner")).to_be_disabled()
    assert save_and_load(editor, service).ignore[0].polygon == (rectangle[0], *rectangle[2:])


def test_pinch_zooms_without_drawing(editor):
    click_button(editor, "Add zone")
    tap_offsets(editor, [(-20, 0), (20, 0)])
    center = np.array(get_viewer_position(editor, 0.5, 0.5))
    finger_offsets = np.array([(0, -50), (0, 50)])
    drag_by_touch(editor, *[(center + offset, center + 2 * offset) for offset in finger_offsets])
    expected_centers = center + np.array([(-40, 0), (40, 0)])
    assert np.allclose(get_handle_centers(editor), expected_centers, atol=4)


def test_arrow_shows_the_in_direction_and_can_be_swapped(editor, service):
    """A line from left to right counts downward crossings as in."""

    def get_label_offset():
        (label_center,) = get_handle_centers(editor, ".shape text:text-is('in')")
        return label_center[1] - get_handle_centers(editor)[0, 1]

    click_button(editor, "Add line")
    tap_offsets(editor, [(-100, 0), (100, 0)])
    points = save_and_load(editor, service).lines[0].points
    assert points[0][0] < points[1][0]
    assert get_label_offset() > 0
    click_button(editor, "Swap in and out")
    assert save_and_load(editor, service).lines[0].points == points[::-1]
    assert get_label_offset() < 0


def test_line_is_drawn_to_the_border_and_bent_with_a_mouse(open_page, open_empty_editor, service):
    page = open_empty_editor(open_page(DESKTOP_VIEWPORT))
    click_button(page, "Add line")
    for start, end in (((0.005, 0.5), (0.995, 0.5)), ((0.5, 0.5), (0.5, 0.99))):
        page.mouse.move(*get_viewer_position(page, *start))
        page.mouse.down()
        page.mouse.move(*get_viewer_position(page, *end), steps=3)
        page.mouse.up()
    points = save_and_load(page, service).lines[0].points
    assert np.allclose(points, [(0, 0.5), (0.5, 1), (1, 0.5)], atol=0.005)


def test_zone_is_drawn_and_edited_by_keyboard(editor, service):
    get_button(editor, "Add zone").press("Enter")
    corner_keys = [["Enter", *[f"Arrow{name}"] * 3] for name in ("Right", "Down", "Left", "Up")]
    for key in [*np.ravel(corner_keys), "Enter", "Space", "ArrowLeft", "Space"]:
        editor.keyboard.press(key)
    centers = get_handle_centers(editor)
    expected_offsets = [(-12, 0), (36, 0), (36, 36), (0, 36)]
    offsets = centers - get_viewer_position(editor, 0.5, 0.5)
    assert np.allclose(offsets, expected_offsets, atol=PIXEL_TOLERANCE)
    editor.keyboard.press("Delete")
    expect(editor.locator(".vertex")).to_have_count(3)
    editor.keyboard.press("Control+z")
    assert len(save_and_load(editor, service).zones[0].polygon) == 4


def test_self_intersecting_zone_is_refused_in_plain_words(editor):
    click_button(editor, "Add zone")
    tap_offsets(editor, [(-60, -40), (60, 40), (60, -40), (-60, 40)])
    click_button(editor, "Save")
    error_message = editor.get_by_role("alert")
    expect(error_message).to_be_in_viewport()
    assert error_message.inner_text().startswith("'Zone 1' crosses itself")
