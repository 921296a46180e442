"""Signing in and out, and the loss of the connection."""

from playwright.sync_api import expect

from test_support.browser import click_button, click_dialog_button, get_button, get_viewer_position
from test_support.page_site import SITE, ZONES_PATH, click_save, open_editor, submit_token
from test_support.service import READ_TOKEN, TOKENS, WRITE_TOKEN, run_service, set_camera_frame

MARKUP_NAME = "<img src=x onerror=alert(1)> A/B"


def test_user_signs_in_views_charts_and_draws_a_mask(tmp_path, page):
    set_camera_frame(tmp_path, "a", 2)
    with run_service(tmp_path, SITE.replace('"A"', f'"{MARKUP_NAME}"'), TOKENS) as service:
        page.goto(str(service.base_url))
        for token, expected_text in (("wrong", "not right"), (READ_TOKEN, "Outdoor air 14")):
            submit_token(page, token)
            expect(page.get_by_text(expected_text)).to_be_visible()
        page.get_by_role("heading", name=MARKUP_NAME).click()
        click_button(page, "Week")
        expect(page.get_by_role("img", name="People by weekday")).to_be_visible()
        page.get_by_text("Draw zones").click()
        submit_token(page, READ_TOKEN)
        expect(page.get_by_text("That is the read token")).to_be_visible()
        submit_token(page, WRITE_TOKEN)
        click_button(page, "Add mask")
        for position in ((0.05, 0.1), (0.3, 0.1), (0.3, 0.8), (0.05, 0.8)):
            page.touchscreen.tap(*get_viewer_position(page, *position))
        click_save(page)
        page.get_by_role("link", name="Rooms", exact=True).click()
        expect(page.locator(".card .count")).to_have_text("1")
        click_button(page, "Sign out")
        submit_token(page, READ_TOKEN)
        expect(page.locator(".card .count")).to_have_text("1")
    expect(page.locator(".card .count")).to_have_text("?")
    expect(page.locator("#offline")).to_be_in_viewport()


def test_sign_in_link_is_removed_from_the_address(page, service):
    page.goto(service.sign_in_link)
    expect(page.get_by_role("heading", name="A", exact=True)).to_be_visible()
    assert "token" not in page.url


def test_outdated_sign_in_link_is_reported(page, service):
    page.goto(f"{service.base_url}/#token=outdated")
    expect(page.get_by_text("This sign-in link is not valid")).to_be_in_viewport()
    expect(get_button(page, "Sign in")).to_be_visible()


def test_wrong_change_token_is_masked_reported_and_loses_no_edit(page, service):
    page.goto(f"{service.base_url}/#/room/1/1")
    click_dialog_button(page, "Cancel")
    page.get_by_label("Name").fill("Edited")
    click_button(page, "Save")
    submit_token(page, "wrong")
    expect(page.get_by_text("That token is not right.")).to_be_in_viewport()
    expect(page.get_by_label("Token", exact=True)).to_have_attribute("type", "password")
    submit_token(page, service.sign_in_link)
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    assert service.get(ZONES_PATH).json()["zones"][0]["name"] == "Edited"
    expect(get_button(page, "Add zone")).to_be_enabled()


def test_signing_out_removes_the_token_and_the_camera_view(page, service):
    open_editor(page, service)
    expect(page.locator("canvas")).to_be_visible()
    click_button(page, "Sign out")
    expect(page.get_by_role("dialog", name="Sign in to make changes")).to_be_visible()
    expect(page.locator("canvas")).to_have_count(0)
    assert page.evaluate("sessionStorage.length") == 0
