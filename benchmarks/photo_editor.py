"""The CPU time of the browser's main thread per frame, while editing a 12-megapixel photo.

python -m benchmarks.photo_editor [--points 20000] [--pixel-ratio 1]

Headless Chromium has no GPU, so the time includes scaling the photo, which a GPU would do. Run it
with `--points 0` for that share. At 60 frames per second, a frame has 16.7 ms.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from test_support.browser import DESKTOP_VIEWPORT, click_button, get_viewer_position
from test_support.photo_page import choose_files, expect_count, save_image, serve_photo_page
from test_support.views import make_background, make_people, zoom_image

IMAGE_SIZE = (4000, 3000)
STEP_COUNT = 30


def measure_steps(page, name, run_step):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read_cpu_seconds():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    start_seconds = read_cpu_seconds()
    for step in range(STEP_COUNT):
        run_step(step)
        page.evaluate("new Promise(requestAnimationFrame)")
    print(f"{name:8}{1000 * (read_cpu_seconds() - start_seconds) / STEP_COUNT:6.1f} ms")
    session.detach()


def measure_editor(page):
    x, y = get_viewer_position(page, 0.5, 0.5)

    def measure_drag(name, tool):
        click_button(page, tool)
        page.mouse.move(x, y)
        page.mouse.down()
        measure_steps(page, name, lambda step: page.mouse.move(x + 4 * step, y + 2 * step))
        page.mouse.up()

    measure_drag("move", "Move")
    measure_drag("erase", "Erase")
    click_button(page, "Add")
    measure_steps(page, "add", lambda step: page.mouse.click(x - 5 * step, y))
    measure_steps(page, "zoom", lambda step: page.mouse.wheel(0, -10))
    measure_drag("pan", "View")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20_000)
    parser.add_argument("--pixel-ratio", type=float, default=1)
    arguments = parser.parse_args()
    points = np.random.default_rng(0).random((arguments.points, 2)) * IMAGE_SIZE
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_photo_page(Path(directory)) as service,
        sync_playwright() as playwright,
    ):
        service.predictor.count_people = lambda image: make_people(points, IMAGE_SIZE)
        image = zoom_image(make_background((1000, 750)), 4)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport=DESKTOP_VIEWPORT, device_scale_factor=arguments.pixel_ratio, locale="en-US"
        )
        page.goto(service.page_url)
        choose_files(page, save_image(Path(directory) / "crowd.jpg", image))
        expect_count(page, len(points))
        measure_editor(page)


if __name__ == "__main__":
    main()
