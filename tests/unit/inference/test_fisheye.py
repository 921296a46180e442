import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.inference.fisheye_circle import find_image_circle
from headcount.inference.predictor import Predictor
from headcount.inference.preprocessing import StreamState
from headcount.model_card import (
    FisheyeConfig,
    ModelCard,
    MultitaskImageDecoderConfig,
    TilingConfig,
)
from test_support.rooms import make_room_image

CONFIG = FisheyeConfig()
HEAD_RADIUS = 9


class RedDiscSession:
    """Emulates the multitask network: each red disc is a head. Records its input shapes."""

    output_names = ("likelihood", "density", "box")

    def __init__(self):
        self.input_shapes = []

    def run(self, inputs):
        (image,) = inputs["image"]
        self.input_shapes.append(image.shape[:2])
        is_red = (image[..., 0] > 200) & (image[..., 1] < 100)
        _, _, statistics, centroids = cv2.connectedComponentsWithStats(is_red.astype(np.uint8))
        likelihood = np.zeros((len(image) // 2, image.shape[1] // 2), np.float32)
        box = np.ones((4, len(image) // 4, image.shape[1] // 4), np.float32)
        for (x, y), (*_, width, height, _) in zip(centroids[1:] + 0.5, statistics[1:], strict=True):
            likelihood[int(y / 2), int(x / 2)] = 1
            box[:, int(y / 4), int(x / 4)] = x % 4 - 2, y % 4 - 2, width, height
        density = np.zeros_like(box[:1])
        return {"likelihood": likelihood[None, None], "density": density[None], "box": box[None]}


def create_disc_predictor(fisheye=CONFIG):
    tiling = TilingConfig(size_multiple=32, likelihood_stride=2, density_stride=4)
    card = ModelCard(decoder=MultitaskImageDecoderConfig(), tiling=tiling, fisheye=fisheye)
    return Predictor(RedDiscSession(), card)


def make_fisheye_image(heads=(), size=(480, 480), center=(240, 240), radius=230):
    image = np.full((size[1], size[0], 3), 8, np.uint8)
    cv2.circle(image, center, radius, (130, 130, 120), cv2.FILLED)
    for head in heads:
        cv2.circle(image, np.rint(head).astype(int).tolist(), HEAD_RADIUS, (255, 0, 0), cv2.FILLED)
    return image


@pytest.mark.parametrize(
    ("size", "center", "radius"),
    [((480, 480), (240, 240), 240), ((1280, 720), (650, 352), 350), ((640, 480), (320, 240), 300)],
)
def test_the_image_circle_is_found_beside_a_timestamp_and_dark_furniture(size, center, radius):
    image = make_fisheye_image(size=size, center=center, radius=radius)
    cv2.putText(image, "2027-01-08 12:00", (4, 18), 0, 0.6, (255, 255, 255), 2)
    cv2.circle(image, (center[0] - radius, center[1]), radius // 4, (10, 10, 10), cv2.FILLED)
    assert np.allclose(find_image_circle(image, CONFIG), (*center, radius), atol=0.02 * radius)


@pytest.mark.parametrize(
    "image",
    [
        make_room_image(),
        np.pad(make_room_image(), ((60, 60), (0, 0), (0, 0))),
        np.pad(make_room_image(), ((60, 60), (60, 60), (0, 0))),
        np.zeros((480, 640, 3), np.uint8),
        np.zeros((1, 1, 3), np.uint8),
        make_fisheye_image(radius=100),
    ],
    ids=["room", "letterbox", "black border", "black", "one pixel", "spotlight"],
)
def test_an_ordinary_image_has_no_image_circle(image):
    assert find_image_circle(image, CONFIG) is None


@settings(max_examples=15)
@given(
    radius=st.floats(0, 0.9) | st.floats(0.3, 0.36),
    azimuth=st.floats(0, 6.28) | st.floats(-0.05, 0.05),
)
@pytest.mark.parametrize("min_overview_score", [0.1, 1])
def test_a_head_is_counted_once_at_its_position_even_on_a_seam(min_overview_score, radius, azimuth):
    head = 240 + 230 * radius * np.array([np.cos(azimuth), np.sin(azimuth)])
    predictor = create_disc_predictor(FisheyeConfig(min_overview_score=min_overview_score))
    people = predictor.count_people(make_fisheye_image([head]))
    assert (len(people), people.width, people.height) == (1, 480, 480)
    assert np.allclose(people.points[0], head, atol=3.5)
    assert np.allclose(people.boxes[0, 2:] - people.boxes[0, :2], 2 * HEAD_RADIUS + 1, rtol=0.3)


@pytest.mark.parametrize("direction", [(0, 1), (-1, 0), (-0.6, -0.8)])
def test_a_person_who_points_away_from_the_center_is_upright_on_the_canvas(direction):
    image = make_fisheye_image([240 + 180 * np.array(direction)])
    feet = np.rint(240 + 130 * np.array(direction)).astype(int).tolist()
    cv2.circle(image, feet, 5, (0, 0, 255), cv2.FILLED)
    canvas = create_disc_predictor().preprocess(image).image
    panorama = canvas[:, len(canvas) :]
    head, feet = (np.argwhere(panorama[..., channel] > 200).mean(axis=0) for channel in (0, 2))
    assert head[0] < feet[0] and abs(head[1] - feet[1]) < 2


def test_heatmap_levels_are_in_the_coordinates_of_the_image():
    levels = []
    image = make_fisheye_image([(120, 330)])
    create_disc_predictor().predict_image(image, on_level=levels.append)
    (level,) = levels
    row, column = np.unravel_index(level.likelihood.argmax(), level.likelihood.shape)
    assert level.likelihood.shape == (240, 240)
    assert np.allclose((2 * column, 2 * row), (120, 330), atol=4)


def test_a_stream_keeps_its_view_in_the_dark_and_drops_it_for_another_camera():
    predictor, state = create_disc_predictor(), StreamState()
    frames = [make_fisheye_image(), np.zeros((480, 480, 3), np.uint8)]
    frames.append(np.full((480, 480, 3), 128, np.uint8))
    views = [predictor.preprocess(frame, state).fisheye_view for frame in frames]
    assert views[0] is not None and views[1] is views[0] and views[2] is None


def test_a_card_without_fisheye_settings_never_dewarps():
    predictor = create_disc_predictor(fisheye=None)
    assert len(predictor.count_people(make_fisheye_image([(120, 330)]))) == 1
    assert predictor.session.input_shapes[-1] == (480, 480)
