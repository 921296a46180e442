import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from headcount.media.video.frame_faults import (
    BLANK_FRAME,
    DARK_FRAME,
    NO_SIGNAL_FRAME,
    UNIFORM_FRAME,
    detect_frame_fault,
)
from test_support.rooms import make_room_image

ROOM_IMAGE = make_room_image()
NOISE = np.random.default_rng(0).standard_normal(ROOM_IMAGE.shape, np.float32)


def add_noise(image, sigma=3):
    return (image + sigma * NOISE).clip(0, 255).astype(np.uint8)


def make_flat_image(color):
    return np.full_like(ROOM_IMAGE, color)


def draw_text(image, text, position=(384, 216), font_size=40, color="white", outline_width=0):
    """Return a copy with `text` centered at `position`, after JPEG compression."""
    canvas, buffer = Image.fromarray(image), io.BytesIO()
    font = ImageFont.load_default(font_size)
    ImageDraw.Draw(canvas).text(
        position, text, color, font, "mm", stroke_width=outline_width, stroke_fill="black"
    )
    canvas.save(buffer, "JPEG", quality=80)
    return np.asarray(Image.open(buffer))


def draw_timestamp(image):
    return draw_text(image, "2031-05-04 12:00:00", (180, 25), 30)


def make_corridor_image():
    """Return low-contrast walls that meet a floor and an end wall."""
    image = make_flat_image(180)
    cv2.fillPoly(image, [np.array([(120, 432), (330, 260), (440, 260), (650, 432)])], (160,) * 3)
    cv2.rectangle(image, (330, 140), (440, 260), (198,) * 3, -1)
    return add_noise(image)


@pytest.mark.parametrize(
    ("image", "expected_fault"),
    [
        (add_noise(ROOM_IMAGE * 0.03), DARK_FRAME),
        (make_flat_image(0), DARK_FRAME),
        (make_flat_image(255), BLANK_FRAME),
        (
            add_noise(cv2.blur(cv2.blur(ROOM_IMAGE, (301, 301)), (301, 301)) * (1, 0.4, 0.3)),
            BLANK_FRAME,
        ),
        (np.vstack([ROOM_IMAGE[:90], make_flat_image(130)[90:]]), UNIFORM_FRAME),
        (make_flat_image((0, 135, 0)), UNIFORM_FRAME),
        (np.pad(make_flat_image(90)[:, :568], [(0, 0), (100, 100), (0, 0)]), BLANK_FRAME),
    ],
    ids=["dark", "black", "white", "finger", "packet loss", "green", "pillarbox"],
)
def test_fault_is_detected_despite_a_timestamp(image, expected_fault):
    assert detect_frame_fault(draw_timestamp(image)) == expected_fault


@pytest.mark.parametrize(
    ("background", "color"), [(0, "white"), (60, "white"), ((20, 30, 90), "yellow"), (235, "black")]
)
@pytest.mark.parametrize(
    ("text", "font_size"),
    [("No video", 18), ("VIDEO LOSS", 45), ("NO SIGNAL", 130), ("NO\nSIGNAL", 70), ("CH1", 60)],
)
def test_no_signal_screen_is_blank(background, color, text, font_size):
    image = draw_text(make_flat_image(background), text, font_size=font_size, color=color)
    assert detect_frame_fault(image) == BLANK_FRAME


@pytest.mark.parametrize("position", [(660, 365), (100, 80), (384, 216), (700, 216)])
@pytest.mark.parametrize("outline_width", [0, 2])
def test_covered_lens_with_a_caption_anywhere_is_blank(position, outline_width):
    image = add_noise(make_flat_image(70) + np.linspace(0, 50, 768)[:, None])
    image = draw_text(image, "Camera 01", position, 28, outline_width=outline_width)
    assert detect_frame_fault(image) == BLANK_FRAME


def test_screen_with_text_and_an_icon_is_blank():
    image = cv2.circle(make_flat_image(40), (384, 170), 50, (200,) * 3, 8)
    cv2.line(image, (350, 205), (418, 135), (200,) * 3, 8)
    assert detect_frame_fault(draw_text(image, "No video", (384, 280))) == BLANK_FRAME


def test_dark_room_with_a_corner_caption_is_dark():
    image = draw_text(add_noise(ROOM_IMAGE * 0.03), "Camera 01", (650, 350))
    assert detect_frame_fault(image) == DARK_FRAME


@pytest.mark.parametrize(
    "image", [make_corridor_image(), make_room_image(0)], ids=["corridor", "room"]
)
def test_plain_empty_scene_has_no_fault(image):
    assert detect_frame_fault(image) is None
    assert detect_frame_fault(draw_text(image, "Camera 01", (660, 365), 28)) is None


@pytest.mark.parametrize("person_count", [1, 4])
def test_people_against_a_flat_wall_have_no_fault(person_count):
    image = make_flat_image((190, 195, 190))
    for left in range(100, 100 + 90 * person_count, 90):
        image[110:260, left : left + 80] = ROOM_IMAGE[110:260, 90:170]
    assert detect_frame_fault(draw_timestamp(image)) is None


def test_row_of_discs_is_not_text():
    image = make_flat_image(60)
    for x in range(200, 560, 40):
        cv2.circle(image, (x, 216), 14, (230,) * 3, -1)
    assert detect_frame_fault(image) is None


@pytest.mark.parametrize("level", [191, 255])
def test_color_bars_are_no_signal(level):
    colors = ["white", "yellow", "cyan", "lime", "magenta", "red", "blue"]
    bars = np.hstack([np.asarray(Image.new("RGB", (110, 432), color)) for color in colors])
    image = draw_text(bars // 255 * np.uint8(level), "NO INPUT")
    assert detect_frame_fault(image) == NO_SIGNAL_FRAME


@pytest.mark.parametrize("output_size", [(720, 480), (352, 240), (1920, 1080)])
def test_analog_static_is_no_signal(output_size):
    noise = np.random.default_rng(0).integers(0, 256, (480, 360), np.uint8)
    image = cv2.cvtColor(cv2.resize(noise, output_size), cv2.COLOR_GRAY2RGB)
    assert detect_frame_fault(draw_timestamp(image)) == NO_SIGNAL_FRAME


def test_noisy_infrared_scene_has_no_fault():
    gray = ROOM_IMAGE.mean(axis=2) * 0.5 + 25 * NOISE[..., 0]
    image = cv2.cvtColor(gray.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    assert detect_frame_fault(image) is None
