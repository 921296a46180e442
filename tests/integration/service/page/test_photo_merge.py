"""Merging photos and videos in the browser."""

import hashlib
import threading
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from headcount.datasets import read_dataset
from headcount.media.image.reader import read_image
from test_support.browser import click_button, get_button, get_viewer_position
from test_support.photo_page import (
    choose_files,
    download_file,
    expect_count,
    photo_service,
    save_image,
)
from test_support.rooms import write_video
from test_support.views import detect_discs, make_background, make_scene

__all__ = ["photo_service"]

SCENE, SCENE_POINTS = make_scene()


@pytest.fixture
def view_paths(tmp_path):
    return [
        save_image(tmp_path / "left.png", SCENE[:, :390]),
        save_image(tmp_path / "right.png", SCENE[:, 210:]),
    ]


def merge_photos(page, photo_service, paths):
    page.goto(photo_service.page_url)
    choose_files(page, *paths)
    expect(page.get_by_text(f"These {len(paths)} photos add up to")).to_be_visible()
    click_button(page, "Merge into one total")


def test_merged_total_names_an_unaligned_photo_also_in_the_record(
    page, photo_service, view_paths, tmp_path
):
    unrelated_path = save_image(tmp_path / "other.png", make_background((240, 160), seed=5))
    merge_photos(page, photo_service, [*view_paths, unrelated_path])
    expect_count(page, len(SCENE_POINTS))
    expect(page.get_by_text("other.png: could not be aligned")).to_be_visible()
    record = download_file(page, "Record to cite", tmp_path).read_text("utf-8")
    assert "could not be aligned" in record
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in record for path in view_paths)


def test_mosaic_labels_lie_on_the_heads_of_its_image(page, photo_service, view_paths, tmp_path):
    merge_photos(page, photo_service, view_paths)
    expect_count(page, len(SCENE_POINTS))
    zipfile.ZipFile(download_file(page, "Labels + images", tmp_path)).extractall(tmp_path / "data")
    (sample,) = read_dataset(tmp_path / "data" / "labels.csv").get_split()[1]
    columns, rows = sample.points.astype(int).T
    red, green, _ = read_image(sample.image_path)[rows, columns].astype(int).T
    assert len(sample.points) == len(SCENE_POINTS) and np.all(red - green > 100)


def test_merging_again_keeps_a_corrected_mosaic(page, photo_service, view_paths):
    def add_point():
        click_button(page, "Add")
        page.touchscreen.tap(*get_viewer_position(page, 0.1, 0.5))

    merge_photos(page, photo_service, view_paths)
    expect_count(page, len(SCENE_POINTS))
    add_point()
    page.get_by_role("button", name="left.png").click()
    add_point()
    click_button(page, "Merge into one total")
    for name in ("mosaic.jpg", "mosaic-2.jpg"):
        expect(get_button(page, f"{name} {len(SCENE_POINTS) + 1}")).to_be_visible()


def test_pan_shows_progress_and_merges_after_a_cancel(page, photo_service, tmp_path, monkeypatch):
    resume_event = threading.Event()

    def count_when_resumed(image):
        resume_event.wait(60)
        return detect_discs(image)

    monkeypatch.setattr(photo_service.predictor, "count_people", count_when_resumed)
    frames = [SCENE[:, left : left + 320] for left in range(0, 281, 20)]
    page.goto(photo_service.page_url)
    choose_files(page, write_video(tmp_path / "pan.mp4", frames))
    expect(page.get_by_text("Counting: 0 of")).to_be_in_viewport()
    click_button(page, "Cancel")
    expect(page.get_by_label("Progress")).to_be_hidden()
    choose_files(page, tmp_path / "pan.mp4")
    expect(page.get_by_text("Waiting for another job")).to_be_in_viewport()
    resume_event.set()
    expect_count(page, len(SCENE_POINTS))
