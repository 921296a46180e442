"""`headcount.watch` with the bundled models."""

import gc
import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.media.video.frame_faults import BLANK_FRAME, DARK_FRAME, UNIFORM_FRAME
from test_support.rooms import (
    HEAD_POSITIONS,
    TWO_ZONES_TOML,
    make_room_image,
    read_video,
    write_video,
)


def watch_images(images, zones=None, dark_is_empty=False):
    return [*headcount.watch(images, fps=2, zones=zones, dark_is_empty=dark_is_empty)]


def make_night_image(image, rng):
    noisy_image = (0.7 * image + rng.normal(0, 8, image.shape)).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(cv2.cvtColor(noisy_image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def test_boxes_and_occupancy_follow_the_people_in_a_video(tmp_path):
    head_counts = [1] * 6 + [3] * 8 + [0] * 22
    path = write_video(tmp_path / "a.mp4", [make_room_image(count) for count in head_counts], 2)
    readings = [*headcount.watch(path)]
    assert [reading.heads for reading in readings] == head_counts
    assert [reading.occupancy for reading in readings[:6] + readings[10:14]] == [1] * 6 + [3] * 4
    assert readings[-1].occupancy == 0
    people = readings[8].people
    assert np.abs(people.points[people.points[:, 0].argsort()] - HEAD_POSITIONS).max() < 15
    assert ((people.boxes[:, 2:] - people.boxes[:, :2]) > 25).all()


def test_iterator_is_not_read_ahead_of_its_readings():
    images = iter([make_room_image(count) for count in (1, 2, 3)])
    assert next(headcount.watch(images, fps=2)).heads == 1
    assert len([*images]) == 2


@pytest.mark.parametrize("scale_factor", [0.3, 4])
def test_small_and_large_heads_are_detected(scale_factor):
    crop_box = np.tile(HEAD_POSITIONS[0], 2) + np.array([-384, -216, 384, 216]) / scale_factor
    crop = Image.fromarray(make_room_image(1)).crop(tuple(crop_box))
    (reading,) = watch_images([np.asarray(crop.resize((768, 432), Image.Resampling.LANCZOS))])
    assert reading.heads == 1
    assert np.abs(reading.people.points - (384, 216)).max() < 15 * scale_factor


@pytest.mark.parametrize("person_count", [0, 3])
def test_occupancy_is_invariant_to_lighting_camera_shake_and_night_mode(person_count):
    image, rng = make_room_image(person_count), np.random.default_rng(0)
    shifted_images = [np.roll(image, rng.integers(-25, 25, 2), (0, 1)) for _ in range(5)]
    night_images = [make_night_image(image, rng) for _ in range(18)]
    images = [*[image] * 4, *[image // 3] * 5, image, *shifted_images, image, *night_images]
    assert {reading.occupancy for reading in watch_images(images)} == {person_count}


@pytest.mark.parametrize(
    ("color", "expected_fault"), [(0, DARK_FRAME), (255, BLANK_FRAME), (130, UNIFORM_FRAME)]
)
def test_frame_fault_is_unknown_and_occupancy_recovers(color, expected_fault):
    image = make_room_image()
    _, fault_reading, next_reading = watch_images([image, np.full_like(image, color), image])
    assert (fault_reading.heads, fault_reading.occupancy, fault_reading.problem) == (
        None,
        None,
        expected_fault,
    )
    assert next_reading.occupancy == 3


def test_dark_is_empty_does_not_apply_to_a_covered_lens():
    images = [make_room_image() // 40, np.full_like(make_room_image(), 200)]
    dark_reading, covered_reading = watch_images(images, dark_is_empty=True)
    assert (dark_reading.heads, dark_reading.occupancy, covered_reading.occupancy) == (0, 0, None)


def test_zones_and_masks_are_invariant_to_the_frame_size(tmp_path):
    mask_toml = "[[ignore]]\npolygon = [[0.35, 0], [0.5, 0], [0.5, 0.6], [0.35, 0.6]]"
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML + mask_toml)
    images = [make_room_image()] * 3 + [cv2.resize(make_room_image(), (1920, 1080))] * 4
    for reading in watch_images(images, tmp_path / "zones.toml"):
        assert (reading.heads, reading.occupancy, [*reading.zones.values()]) == (2, 2, [1, 1])


def test_count_accepts_the_video_model():
    assert len(headcount.count(make_room_image(), "video").boxes) == 3


def test_watch_accepts_the_photo_model():
    (reading,) = headcount.watch([make_room_image()], "photo")
    assert reading.occupancy == len(headcount.count(make_room_image())) > 0


def test_blur_removes_detail_from_detected_masked_and_undetected_regions(tmp_path):
    zones_path, overlay_path = tmp_path / "zones.toml", tmp_path / "overlay.mp4"
    zones_path.write_text("[[ignore]]\npolygon = [[0, 0], [0.3, 0], [0.3, 1], [0, 1]]")
    image = make_room_image().copy()
    image[360:400, 480:520] = np.random.default_rng(0).integers(0, 256, (40, 40, 1))
    source_path = write_video(tmp_path / "a.mp4", [image] * 2)

    def measure_detail(blur):
        [*headcount.watch(source_path, zones=zones_path, overlay=overlay_path, blur=blur)]
        _, overlay = read_video(overlay_path)[0]
        patches = [
            overlay[y - 8 : y + 12, x - 8 : x + 8, 1] for x, y in [*HEAD_POSITIONS, (500, 380)]
        ]
        return np.array([cv2.Laplacian(patch, cv2.CV_32F).std() for patch in patches])

    assert (measure_detail(blur=True) < measure_detail(blur=False) / 4).all()


def test_memory_does_not_grow_with_the_frame_count():
    images = (np.roll(make_room_image(), 50 * index, axis=1) for index in range(90))
    readings, allocated_bytes = headcount.watch(images, fps=2), []
    tracemalloc.start()
    for reading in readings:
        if reading.frame in (29, 89):
            gc.collect()
            allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[1] - allocated_bytes[0] < 30_000
