"""Cameras that show red markers as heads, and a service that runs on a simulated clock."""

from contextlib import contextmanager
from datetime import datetime
from unittest import mock
from zoneinfo import ZoneInfo

import cv2
import numpy as np

from headcount.inference.predictor import Predictor
from headcount.media.video.frames import Frame
from headcount.service.runtime import ServiceRuntime
from test_support.predictors import make_fake_predictor
from test_support.rooms import make_room_image
from test_support.service import InProcessClient, write_site_config

TIMEZONE = ZoneInfo("Europe/Oslo")
DOOR_TOML = 'lines = [{ name = "door", points = [[0, 0.5], [1, 0.5]] }]'
QUEUE_TOML = (
    'zones = [{ name = "Queue", capacity = 2, polygon = [[0, 0], [1, 0], [1, 1], [0, 1]] }]'
)
FRAME_SECONDS = 0.2

_WIDTH, _HEIGHT, _MARKER_RADIUS, _MAX_MARKER_COUNT = 160, 96, 4, 8
_BACKGROUND = cv2.resize(make_room_image(0), (_WIDTH, _HEIGHT))
_WALK_POSITIONS = np.linspace(0.2, 0.8, 8)


def make_marker_image(normalized_points):
    image = _BACKGROUND.copy()
    for x, y in normalized_points:
        cv2.circle(image, (int(x * _WIDTH), int(y * _HEIGHT)), _MARKER_RADIUS, (255, 0, 0), -1)
    return image


def make_row_points(count, y):
    return [(0.1 + 0.2 * index, y) for index in range(count)]


def make_walk_frames(direction, count=1):
    """Return the points in each frame of `count` people who cross `DOOR_TOML`'s line abreast."""
    positions = _WALK_POSITIONS if direction == "in" else _WALK_POSITIONS[::-1]
    return [make_row_points(count, y) for y in positions]


class MarkerSession:
    """Detects the markers of `make_marker_image`."""

    output_names = ("scores", "boxes")

    def run(self, inputs):
        images = inputs["image"]
        scores = np.zeros((len(images), _MAX_MARKER_COUNT), np.float32)
        boxes = np.zeros((*scores.shape, 4), np.float32)
        for index, image in enumerate(images):
            is_marker = (image[..., 0] > 200) & (image[..., 1] < 60)
            statistics = cv2.connectedComponentsWithStats(is_marker.astype(np.uint8))[2][1:]
            # Video compression leaves specks around a marker.
            statistics = statistics[statistics[:, cv2.CC_STAT_AREA] > _MARKER_RADIUS**2]
            for marker_index, (left, top, width, height, _) in enumerate(statistics):
                scores[index, marker_index] = 0.9
                boxes[index, marker_index] = left, top, left + width, top + height
        return {"scores": scores, "boxes": boxes}


def make_marker_predictor():
    return Predictor(MarkerSession(), make_fake_predictor().card)


def make_door_site_toml(room_settings="", zones_toml=DOOR_TOML, source="a.bmp"):
    return (
        f'timezone = "{TIMEZONE}"\n[[rooms]]\nname = "Shop"\n{room_settings}\n'
        f'cameras = [{{ source = "{source}", zones = {{ {zones_toml} }} }}]\n'
    )


def parse_local_time(text):
    return datetime.fromisoformat(text).replace(tzinfo=TIMEZONE).timestamp()


class SimulatedService:
    """A runtime without threads. Its first room's cameras get the frames of `play_frames`."""

    def __init__(self, directory, site_toml, start_time):
        self.now, self.monotonic_time = parse_local_time(start_time), 1000.0
        self._directory, self._site_toml = directory, site_toml

    def start_runtime(self):
        site = write_site_config(self._directory, self._site_toml)
        self.runtime = ServiceRuntime(
            site, make_marker_predictor(), self._directory / "site-data", 1
        )
        self._client = None

    def kill_and_restart(self, downtime_seconds=0):
        """Nothing that is pending is written."""
        self.runtime.database.close()
        self.advance_clock(downtime_seconds)
        self.start_runtime()

    @property
    def client(self):
        self._client = self._client or InProcessClient(self.runtime)
        return self._client

    @property
    def state(self):
        return self.runtime.rooms[0].get_state()

    def advance_clock(self, seconds):
        self.now += seconds
        self.monotonic_time += seconds

    def play_frames(self, frames, frame_seconds=FRAME_SECONDS):
        """Each frame is a list of points, or None for a camera that has failed."""
        for points in frames:
            self.advance_clock(frame_seconds)
            if points is None:
                frame = Frame(self.monotonic_time, None, None, "the connection was lost")
            else:
                frame = Frame(self.monotonic_time, 0, make_marker_image(points))
            for camera in self.runtime.rooms[0].cameras:
                camera.process_frame(frame)
            self.runtime.totals_recorder.poll_rooms(self.now, self.monotonic_time)

    def hold_frame(self, points, seconds):
        self.play_frames([points] * seconds, frame_seconds=1)

    def cross_door(self, direction, count=1):
        """Takes 9.6 s, by the end of which the tracks have ended."""
        self.play_frames(make_walk_frames(direction, count))
        self.hold_frame([], 8)

    def set_occupancy(self, count):
        headers = self.client.write_headers
        return self.client.put("/api/rooms/Shop/occupancy", json={"count": count}, headers=headers)


@contextmanager
def simulate_service(directory, site_toml, start_time="2027-01-11T12:00"):
    service = SimulatedService(directory, site_toml, start_time)
    with (
        mock.patch("time.time", lambda: service.now),
        mock.patch("time.monotonic", lambda: service.monotonic_time),
    ):
        service.start_runtime()
        service.hold_frame([], 1)
        try:
            yield service
        finally:
            service.runtime.database.close()
