"""Fixtures and input helpers for tests of the web page. All tests share one Chromium process."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE_VIEWPORT = {"width": 390, "height": 800}
DESKTOP_VIEWPORT = {"width": 1280, "height": 900}

_LOCAL_URL_PREFIXES = ("http://127.0.0.1:", "blob:", "data:")
_EXPECTED_CONSOLE_PATTERN = re.compile(r"Failed to load resource|\[DOM")

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    """Package scope, because Playwright's event loop prevents `asyncio.run` in other tests."""
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def open_page(browser):
    """Open a page with its own storage.

    Fails the test on a script error, a console message (which includes a content security policy
    violation), an external request or a horizontal overflow.
    """
    pages, errors = [], []

    def record_console_message(message):
        if not _EXPECTED_CONSOLE_PATTERN.match(message.text):
            errors.append(message.text)

    def record_external_request(request):
        if not request.url.startswith(_LOCAL_URL_PREFIXES):
            errors.append(request.url)

    def create_page(viewport=PHONE_VIEWPORT, color_scheme="light"):
        page = browser.new_page(
            viewport=viewport,
            has_touch=viewport == PHONE_VIEWPORT,
            color_scheme=color_scheme,
            locale="en-US",
        )
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", record_console_message)
        page.on("request", record_external_request)
        pages.append(page)
        return page

    yield create_page
    for page in pages:
        if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
            errors.append(f"{page.url} scrolls horizontally")
        page.close()
    assert not errors


@pytest.fixture
def page(open_page):
    """A phone-sized page with a touch screen."""
    return open_page()


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def click_button(page, name):
    get_button(page, name).click()


def get_viewer_position(page, x_fraction, y_fraction):
    """Return the viewport (x, y) of a position on the viewer's surface, scrolled into view."""
    surface = page.locator(".viewer-surface")
    surface.evaluate("element => element.scrollIntoView({block: 'nearest'})")
    box = surface.bounding_box()
    return box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"]


def drag_by_touch(page, *strokes, step_count=8):
    """Move one finger per (start, end) stroke, simultaneously. Two strokes make a pinch."""
    session = page.context.new_cdp_session(page)
    for step in range(step_count + 1):
        fraction = step / step_count
        touch_points = [
            {"id": index, "x": x1 + fraction * (x2 - x1), "y": y1 + fraction * (y2 - y1)}
            for index, ((x1, y1), (x2, y2)) in enumerate(strokes)
        ]
        event_type = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def click_dialog_button(page, name):
    get_button(page.get_by_role("dialog"), name).click()
