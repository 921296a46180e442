"""Setting up rooms in the browser."""

import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from test_support.browser import DESKTOP_VIEWPORT, click_button, get_button, get_viewer_position
from test_support.cameras import HTTP_PASSWORD, run_http_camera
from test_support.onvif import (
    OnvifCamera,
    format_probe_match,
    run_discovery_responder,
    run_onvif_camera,
)
from test_support.page_site import SITE, click_save, submit_token
from test_support.service import run_service, set_camera_frame, wait_until

# Enter in a form also dispatches a click. Taps on the viewer are the drawing, so they are excluded.
CLICK_COUNTER_SCRIPT = """
window.clickCount = 0;
addEventListener("click", (event) => {
  if (!event.target.closest(".viewer-surface")) window.clickCount += 1;
}, true);
"""


@pytest.fixture(scope="module")
def camera_url():
    with run_http_camera() as url:
        yield f"{url}/still.jpg"


def get_field(page, label):
    return page.get_by_label(label, exact=True)


def get_form_error(page):
    return page.locator("form > [role=alert]")


def open_setup(page, service, path=""):
    page.goto(service.sign_in_link)
    page.get_by_role("link", name="Set-up").click()
    page.evaluate("path => { location.hash += path }", path)


def read_site_file(service):
    return service.log_path.with_name("site.toml").read_text()


def draw_and_save_line(page, service, room_name):
    get_button(page, "Add line").tap()
    for x_fraction in (0.2, 0.8):
        page.touchscreen.tap(*get_viewer_position(page, x_fraction, 0.5))
    click_save(page)
    assert len(service.wait_for_occupancy(room_name, 2)["lines"]) == 1


@pytest.mark.parametrize("uses_search", [False, True], ids=["pasted", "found"])
def test_fresh_install_has_a_live_room_with_a_line_in_under_ten_clicks(
    page, tmp_path, camera_url, uses_search
):
    page.add_init_script(CLICK_COUNTER_SCRIPT)
    with (
        run_onvif_camera(OnvifCamera(camera_url)) as camera,
        run_discovery_responder(format_probe_match(f"{camera.url}/device")) as responder,
        run_service(tmp_path, env={"DISCOVERY_PORT": str(responder.address[1])}) as service,
    ):
        page.goto(service.sign_in_link)
        page.get_by_role("link", name="Add a room").tap()
        expect(get_field(page, "Room name")).to_be_focused()
        page.keyboard.type("Lobby")
        assert not responder.probes
        if uses_search:
            get_button(page, "Search the network").tap()
            get_button(page, "Lobby cam X100 at 127.0.0.1").tap()
            expect(get_field(page, "User name")).to_be_focused()
            page.keyboard.type("admin")
            get_field(page, "Password").tap()
            page.keyboard.type(HTTP_PASSWORD)
        else:
            get_field(page, "Camera address").tap()
            page.keyboard.insert_text(camera_url)
        get_button(page, "Check camera").tap()
        expect(page.get_by_text("It sees 2 people")).to_be_visible()
        expect(page.get_by_alt_text("blurred")).to_be_in_viewport()
        get_button(page, "Save and draw zones").tap()
        draw_and_save_line(page, service, "Lobby")
        link_click_count = 1
        assert link_click_count + page.evaluate("clickCount") == (9 if uses_search else 7)
        assert bool(responder.probes) == uses_search


def test_check_gives_the_reason_that_a_camera_fails(page, service, camera_url):
    open_setup(page, service, "/new")
    get_field(page, "Camera address").fill(camera_url)
    get_field(page, "Password").fill("incorrect")
    click_button(page, "Check camera")
    expect(page.get_by_text("rejected the user name or password")).to_be_in_viewport()
    with socket.socket() as bound_socket:  # it does not listen, so it refuses connections
        bound_socket.bind(("127.0.0.1", 0))
        get_field(page, "Camera address").fill(f"rtsp://127.0.0.1:{bound_socket.getsockname()[1]}")
        click_button(page, "Check camera")
        expect(page.get_by_text("Nothing answers on that port")).to_be_in_viewport()


def test_room_with_two_cameras_is_added_edited_and_removed(page, service, camera_url):
    name = "<b>Hall</b> 1/2 é%"
    set_camera_frame(service.log_path.parent, "hall", 2)
    open_setup(page, service, "/new")
    get_field(page, "Room name").fill(name)
    get_field(page, "Camera address").fill(camera_url)
    click_button(page, "Add another camera")
    get_field(page, "Camera address").nth(1).fill("hall.bmp")
    click_button(page, "Save and draw zones")
    expect(get_form_error(page)).to_contain_text("different people or the same people")
    get_field(page, "The cameras show").select_option("add")
    click_button(page, "Save and draw zones")
    expect(get_button(page, "Add line")).to_be_visible()
    service.wait_for_occupancy(name, 4)

    page.get_by_role("link", name="Set-up").click()
    room_card = page.get_by_role("region", name=name)
    room_card.get_by_role("link", name="Edit").click()
    expect(get_field(page, "Password")).to_have_value("")
    get_button(page, "Remove camera").nth(1).click()
    get_field(page, "Capacity").fill("30")
    click_button(page, "Save")
    assert service.wait_for_occupancy(name, 2)["capacity"] == 30

    room_card.get_by_role("button", name="Remove").click()
    click_button(page, "Remove room")
    expect(room_card).to_be_hidden()
    assert read_site_file(service) == SITE


def test_second_editor_loses_nothing(page, open_page, service):
    other_page = open_page(viewport=DESKTOP_VIEWPORT)
    for editor_page in (page, other_page):
        open_setup(editor_page, service, "/rooms/A")
    get_field(page, "Count people").select_option("doors")
    get_field(other_page, "Room name").fill("Annex")
    get_field(other_page, "Capacity").fill("30")
    click_button(other_page, "Save")
    expect(other_page.get_by_role("region", name="Annex")).to_be_visible()
    click_button(page, "Save")
    expect(get_form_error(page)).to_contain_text("Someone else changed this room")
    expect(get_form_error(page)).to_contain_text("Capacity: 30")
    expect(get_form_error(page)).to_be_in_viewport()
    click_button(page, "Save")
    expect(page.get_by_role("region", name="Annex")).to_be_visible()
    room = service.get_room("Annex")
    assert room["capacity"] == 30 and room["doors"]


def test_wrong_token_keeps_the_form_and_the_right_one_completes_the_save(page, service):
    open_setup(page, service, "/rooms/A")
    get_field(page, "Capacity").fill("30")
    page.evaluate("sessionStorage.setItem('token', 'replaced')")
    click_button(page, "Save")
    submit_token(page, "incorrect")
    expect(page.get_by_text("That token is not right")).to_be_in_viewport()
    assert read_site_file(service) == SITE
    submit_token(page, service.sign_in_link)
    wait_until(lambda: service.get_room("A")["capacity"] == 30)


def test_restart_during_a_save_loses_nothing(page, tmp_path, camera_url):
    with run_service(tmp_path) as service:

        def kill_before_responding(route):
            route.fetch()
            service.process.kill()
            route.abort()

        open_setup(page, service, "/new")
        get_field(page, "Room name").fill("Lobby")
        get_field(page, "Camera address").fill(camera_url)
        page.route("**/api/setup/rooms", kill_before_responding, times=1)
        click_button(page, "Save and draw zones")
        expect(get_form_error(page)).to_contain_text("Your entries are still here")
        expect(get_form_error(page)).to_be_in_viewport()
    with run_service(tmp_path, port=urlsplit(page.url).port) as service:
        click_button(page, "Save and draw zones")
        expect(get_button(page, "Add line")).to_be_visible()
        assert [room["name"] for room in service.get("/api/rooms").json()] == ["Lobby"]
        service.wait_for_occupancy("Lobby", 2)
