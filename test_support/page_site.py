"""The site that the page's tests share, and steps that they have in common."""

import signal

from playwright.sync_api import expect

from test_support.browser import click_button
from test_support.service import wait_until

SITE = """
every = 0.5
[web]
camera_views = true
[[rooms]]
name = "A"
area_m2 = 30
use = "conference"
cameras = [{ source = "a.bmp" }]
"""
ZONES_PATH = "/api/rooms/A/cameras/1/zones"
FULL_FRAME_POLYGON = [[0, 0], [1, 0], [1, 1], [0, 1]]


def reload_site(service, site_toml):
    site_path = service.log_path.with_name("site.toml")
    if site_path.read_text() == site_toml:
        return
    reload_count = service.log_path.read_text().count("Reloaded")
    site_path.write_text(site_toml)
    service.process.send_signal(signal.SIGHUP)
    wait_until(lambda: service.log_path.read_text().count("Reloaded") > reload_count)


def save_zones(service, zones):
    service.put(ZONES_PATH, json=zones, headers=service.write_headers).raise_for_status()


def save_zone(service, name):
    save_zones(service, {"zones": [{"name": name, "polygon": FULL_FRAME_POLYGON}]})


def open_path(page, service, path):
    page.goto(service.sign_in_link.replace("#", f"#{path}#"))


def open_room(page, service):
    open_path(page, service, "/room/1")
    expect(page.get_by_role("heading", name="A", exact=True)).to_be_visible()


def open_editor(page, service):
    open_path(page, service, "/room/1/1")


def submit_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def click_save(page):
    click_button(page, "Save")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()


def get_statistic(container, label):
    return container.locator(f"dt:text-is('{label}') + dd")
