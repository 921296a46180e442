import asyncio
import hashlib
import io
import json
import os
import sys
import tempfile
import threading
import zipfile
from itertools import starmap

import httpx
import numpy as np
import pytest
from PIL import Image

from headcount.datasets import read_dataset
from headcount.service.api.photos import ImageForm, _stream_merge
from headcount.service.photos.uploaded_file import UploadedFile
from test_support.photo_service import describe_result, encode_png, make_form, open_photo_client
from test_support.rooms import write_video
from test_support.views import detect_discs, draw_discs, make_background, make_scene

POINTS = [(40, 40), (120, 60), (200, 100)]
PHOTO = encode_png(draw_discs(make_background((240, 160)), POINTS))
CORRECTIONS = {"added": [[30, 130]], "removed": [0], "moved": {"1": [125.25, 65]}}
CORRECTED_POINTS = [[30, 130], [125.25, 65], [200.5, 100.5]]
SCENE, SCENE_POINTS = make_scene()
VIEWS = {"left.png": encode_png(SCENE[:, :390]), "right.png": encode_png(SCENE[:, 210:])}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with open_photo_client(tmp_path_factory.mktemp("site")) as client:
        yield client


def describe_photo(client, name="a.png", content=PHOTO, **edits):
    result = client.post("/api/count?preview=true", content=content).json()
    return describe_result(name, result, **edits)


def post_form(client, route, descriptions, contents_by_name=None):
    return client.post(f"/api/photos/{route}", files=make_form(descriptions, contents_by_name))


def request_merge(client, descriptions, contents_by_name):
    """Return the last message."""
    response = post_form(client, "merge", descriptions, contents_by_name).raise_for_status()
    return json.loads(response.text.splitlines()[-1])


def read_label_points(path):
    samples = read_dataset(path).get_split()[1]
    return {sample.image_path.name: sorted(sample.points.tolist()) for sample in samples}


@pytest.mark.parametrize("name", ["a.png", "=é, b.png", 'say "x"; y.png'])
def test_labels_are_read_back_with_their_corrections(client, tmp_path, name):
    response = post_form(
        client, "labels.csv", [describe_photo(client, name, corrections=CORRECTIONS)]
    )
    (tmp_path / name).write_bytes(PHOTO)
    (tmp_path / "labels.csv").write_bytes(response.content)
    assert read_label_points(tmp_path / "labels.csv") == {name: CORRECTED_POINTS}


def test_archive_is_a_dataset_and_keeps_a_photo_without_points(client, tmp_path):
    descriptions = [
        describe_photo(client, "a.png", corrections=CORRECTIONS),
        describe_photo(client, "b.png", corrections={"removed": [0, 1, 2]}),
    ]
    response = post_form(client, "labels.zip", descriptions, {"a.png": PHOTO, "b.png": PHOTO})
    zipfile.ZipFile(io.BytesIO(response.content)).extractall(tmp_path)
    assert read_label_points(tmp_path / "labels.csv") == {"a.png": CORRECTED_POINTS, "b.png": []}
    assert (tmp_path / "a.png").read_bytes() == PHOTO


def test_overlay_marks_the_corrected_points(client):
    description = describe_photo(client, corrections=CORRECTIONS)
    response = post_form(client, "overlay.jpg", [description], {"a.png": PHOTO})
    overlay = np.asarray(Image.open(io.BytesIO(response.content)))
    assert overlay.shape == (160, 240, 3)
    assert np.ptp(overlay[130, 30]) > 80  # the background is gray


def test_record_names_the_input_hash_and_escapes_the_name(client):
    description = describe_photo(client, "<b>.png", corrections=CORRECTIONS)
    record = post_form(client, "record.html", [description], {"a.png": PHOTO}).text
    assert hashlib.sha256(PHOTO).hexdigest() in record and description["model_sha256"] in record
    assert "&lt;b&gt;.png" in record and "<b>.png" not in record


@pytest.mark.parametrize(
    ("polygon", "expected_count"), [(None, 3), ([[0, 0], [160, 0], [160, 160], [0, 160]], 2)]
)
def test_density_of_a_known_area(client, polygon, expected_count):
    description = describe_photo(client, area={"area_m2": 4, "polygon": polygon})
    density = post_form(client, "density", [description]).json()
    assert (density["count"], density["mean_per_m2"]) == (expected_count, expected_count / 4)


def test_density_from_ground_points_follows_the_corrections(client):
    corners = [[0, 0], [240, 0], [240, 160], [0, 160]]
    ground = {"points": corners, "distances_m": [3, 2], "size": [240, 160], "camera_height_m": 16}
    description = describe_photo(client, ground=ground, corrections={"removed": [0]})
    density = post_form(client, "density", [description]).json()
    assert (density["count"], density["area_m2"]) == (2, 4.9)  # 6 m² scaled to head height
    assert sum(band["count"] for band in density["bands"]) == 2


def test_merge_counts_the_overlap_once_and_keeps_corrections(client):
    descriptions = [describe_photo(client, name, content) for name, content in VIEWS.items()]
    points = descriptions[0]["people"]["points"]
    descriptions[0]["corrections"] = {"removed": [points.index(min(points))]}
    result = request_merge(client, descriptions, VIEWS)["result"]
    assert result["count"] == len(SCENE_POINTS) - 1
    assert len(result["mosaic"]["view_corrections"]["left.png"]["removed"]) == 1


def test_merge_names_the_files_that_are_not_in_the_total(client):
    unrelated_files = {"other.png": encode_png(make_background((240, 160), 5)), "x.mp4": b"text"}
    result = request_merge(client, [], VIEWS | unrelated_files)["result"]
    assert result["count"] == len(SCENE_POINTS)
    assert result["mosaic"]["excluded"].keys() == unrelated_files.keys()


def test_playlist_cannot_read_a_file_of_the_server(client, tmp_path, monkeypatch):
    write_video(tmp_path / "private.ts", [SCENE] * 3)
    monkeypatch.chdir(tmp_path)
    playlist = b"ffconcat version 1.0\nfile private.ts\n"
    assert "not a video" in request_merge(client, [], {"a.mp4": playlist})["detail"]


def test_abandoned_merge_stops(client, monkeypatch):
    context, counted_images, resume_event = client.app.state.photo_context, [], threading.Event()

    def count_when_resumed(image):
        counted_images.append(image)
        resume_event.wait(20)
        return detect_discs(image)

    async def abandon_merge():
        stream = _stream_merge(context, ImageForm([], [*starmap(UploadedFile, VIEWS.items())]))
        while not counted_images:
            await anext(stream)
        await stream.aclose()
        resume_event.set()
        await context.image_queue.submit_job(list)

    monkeypatch.setattr(client.predictor, "count_people", count_when_resumed)
    asyncio.run(abandon_merge())
    assert len(counted_images) == 1


def test_labels_do_not_wait_for_an_image_job(client):
    form, resume_event = make_form([describe_photo(client)]), threading.Event()

    async def request_labels_during_job():
        job = client.app.state.photo_context.image_queue.submit_job(lambda: resume_event.wait(20))
        async with httpx.AsyncClient(transport=httpx.ASGITransport(client.app)) as async_client:
            response = await async_client.post("http://127.0.0.1/api/photos/labels.csv", files=form)
        resume_event.set()
        return response.is_success and await job

    assert asyncio.run(request_labels_during_job())


@pytest.mark.skipif(sys.platform != "linux", reason="niceness is per thread only on Linux")
def test_jobs_have_a_lower_priority_than_the_cameras(client):
    async def read_job_niceness():
        return await client.app.state.photo_context.image_queue.submit_job(lambda: os.nice(0))

    assert asyncio.run(read_job_niceness()) == min(os.nice(0) + 5, 19)


def test_large_upload_is_not_written_to_disk(client, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("spilled to disk"))
    contents = {"a.png": PHOTO + bytes(5_000_000)}
    assert post_form(client, "labels.zip", [describe_photo(client)], contents).is_success


@pytest.mark.parametrize(
    ("route", "changes", "expected_message"),
    [
        ("labels.zip", {"name": "../a.png"}, "without a directory"),
        ("labels.zip", {"name": "labels.csv"}, "two files"),
        ("labels.csv", {"corrections": {"removed": [3]}}, "3"),
        ("record.html", {"model_sha256": "0" * 64}, "another model"),
        ("density", {}, "neither"),
        (
            "density",
            {"area": {"area_m2": 1, "polygon": [[0, 0], [50, 50], [50, 0], [0, 50]]}},
            "crosses itself",
        ),
        (
            "overlay.jpg",
            {"people": {"width": 9, "height": 9, "points": [], "scores": []}},
            "240x160",
        ),
        (
            "labels.csv",
            {"people": {"width": 9, "height": 9, "points": [[10, 1]], "scores": [1]}},
            "outside",
        ),
    ],
)
def test_invalid_description_names_the_cause(client, route, changes, expected_message):
    response = post_form(client, route, [describe_photo(client) | changes], {"a.png": PHOTO})
    assert response.status_code == 422 and expected_message in response.json()["detail"]


@pytest.mark.parametrize("route", ["merge", "labels.zip", "overlay.jpg", "record.html"])
def test_missing_file_is_an_error(client, route):
    assert post_form(client, route, [describe_photo(client)]).status_code == 422
