"""Fixtures and steps for the browser tests of the photo screen."""

import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from PIL import Image
from playwright.sync_api import expect

from test_support.browser import click_button, get_viewer_position
from test_support.photo_service import open_photo_client
from test_support.views import draw_discs, make_background

PHOTO_SIZE = (400, 300)
PHOTO_POINTS = [(100.5, 75.5), (200.5, 150.5), (300.5, 225.5)]


@contextmanager
def serve_photo_page(directory):
    """Yield the client of `open_photo_client`, with its application also served at `page_url`."""
    with open_photo_client(directory) as client, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(client.app, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        client.page_url = f"http://127.0.0.1:{listener.getsockname()[1]}/#/photo"
        try:
            yield client
        finally:
            client.runtime.stop_event.set()
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def photo_service(tmp_path_factory):
    with serve_photo_page(tmp_path_factory.mktemp("site")) as client:
        yield client


def save_image(path, image):
    Image.fromarray(image).save(path)
    return path


def save_photo(path):
    pixel_indices = [(int(x), int(y)) for x, y in PHOTO_POINTS]
    return save_image(path, draw_discs(make_background(PHOTO_SIZE), pixel_indices))


def choose_files(page, *paths):
    page.locator("input[type=file]").set_input_files(paths)


def expect_count(page, count):
    expect(page.locator(".count")).to_have_text(f"{count:,}")


def locate_pixel(page, pixel, image_size=PHOTO_SIZE):
    """Return the viewport position of `pixel`, while the image is fitted to the viewer."""
    center_x, center_y = get_viewer_position(page, 0.5, 0.5)
    box, (width, height) = page.locator(".viewer-surface").bounding_box(), image_size
    scale = min(box["width"] / width, box["height"] / height)
    return center_x + (pixel[0] - width / 2) * scale, center_y + (pixel[1] - height / 2) * scale


def download_file(page, button_name, directory):
    with page.expect_download() as download_info:
        click_button(page, button_name)
    download_info.value.save_as(path := directory / download_info.value.suggested_filename)
    return path
