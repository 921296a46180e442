"""Synthetic detections and videos for the tracker and its consumers."""

import cv2
import numpy as np

from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageSize
from headcount.core.detections import Detections
from headcount.core.reading import Reading
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.predictor import Predictor
from headcount.model_card import CountIntervalConfig
from headcount.pipeline.reading_sampler import finish_readings
from headcount.pipeline.stream_analyzer import StreamAnalyzer
from test_support.predictors import make_fake_predictor

HEAD_SIZE = 30
SCENE_SIZE = ImageSize(1000, 1000)
MARKER_IMAGE_SIZE, MARKER_SIZE = ImageSize(160, 120), 8
DOOR_TOML = '[[lines]]\nname = "door"\npoints = [[0, 0.5], [1, 0.5]]\n'
HALL_TOML = '[[zones]]\nname = "hall"\npolygon = [[0, 0], [1, 0], [1, 0.5], [0, 0.5]]\n'


def make_grid_points(count, column_count=8):
    """Return `count` points that are two head widths apart."""
    rows, columns = np.divmod(np.arange(count), column_count)
    return 60.0 * np.column_stack([columns, rows])


def make_detections(points=(), half_size=HEAD_SIZE / 2):
    points = np.reshape(points, (-1, 2)).astype(float)
    boxes = np.hstack([points - half_size, points + half_size])
    return Detections.from_boxes(boxes, np.ones(len(boxes)))


def make_zones(**shapes):
    return Zones(size=SCENE_SIZE, **shapes)


def make_path(*waypoints):
    """Return `get_points(time)` of a head that exists from the first to the last (time, x, y)."""
    times, xs, ys = np.transpose(waypoints)

    def get_points(time):
        is_present = times[0] <= time <= times[-1]
        return [(np.interp(time, times, xs), np.interp(time, times, ys))] if is_present else []

    return get_points


def combine_paths(*paths):
    return lambda time: [point for get_points in paths for point in get_points(time)]


def hide_path(get_points, *time_ranges):
    return lambda time: (
        []
        if any(start_time < time < end_time for start_time, end_time in time_ranges)
        else get_points(time)
    )


def analyze_path(get_points, zones, duration, fps=10, times=None):
    """Return the readings of a recording. `get_points(time)` returns None for an unknown frame."""
    analyzer = StreamAnalyzer(zones)

    def analyze_frame(index, time):
        if (points := get_points(time)) is None:
            return analyzer.add_unknown_frame(Reading(time, index, problem="no frame"))
        candidates = Candidates(make_detections(points), SCENE_SIZE)
        prediction = ImagePrediction(candidates.detections, candidates, CountIntervalConfig())
        return analyzer.add_prediction(Reading(time, index), prediction)

    times = np.arange(round(duration * fps) + 1) / fps if times is None else times
    readings = (analyze_frame(index, float(time)) for index, time in enumerate(times))
    return [*finish_readings(readings, analyzer.finish, can_read_ahead=True)]


def make_marker_image(points):
    """Return a textured image with a white square at each point."""
    rows, columns = np.indices((MARKER_IMAGE_SIZE.height, MARKER_IMAGE_SIZE.width)) // 10
    image = np.uint8(50 + 70 * ((rows + columns) % 2))[..., None].repeat(3, axis=2)
    for left, top in np.rint(np.reshape(points, (-1, 2)) - MARKER_SIZE / 2).astype(int):
        image[top : top + MARKER_SIZE, left : left + MARKER_SIZE] = 255
    return image


def make_door_images(fps=10):
    """Return four seconds in which two markers move down and one moves up."""
    get_points = combine_paths(
        make_path((0, 30, 10), (2, 30, 110)),
        make_path((0.5, 80, 110), (2.5, 80, 10)),
        make_path((1, 130, 10), (3, 130, 110)),
    )
    return [make_marker_image(get_points(index / fps)) for index in range(4 * fps)]


class FakeMarkerSession:
    """Detects the squares of `make_marker_image`, each with the score 0.9."""

    output_names = ("scores", "boxes")

    def run(self, inputs):
        (image,) = inputs["image"]
        is_marker = image[: MARKER_IMAGE_SIZE.height, : MARKER_IMAGE_SIZE.width, 0] > 200
        statistics = cv2.connectedComponentsWithStats(is_marker.astype(np.uint8))[2][1:]
        boxes = np.hstack([statistics[:, :2], statistics[:, :2] + statistics[:, 2:4]])
        return {"scores": np.full((1, len(boxes)), 0.9, np.float32), "boxes": np.float32([boxes])}


def make_marker_predictor():
    return Predictor(FakeMarkerSession(), make_fake_predictor().card)


def use_marker_predictor(monkeypatch):
    """Replace the model that `watch` and `Watcher` load."""
    for module_name in ("watch", "watcher"):
        monkeypatch.setattr(
            f"headcount.pipeline.{module_name}.load_predictor",
            lambda model, threads, device: make_marker_predictor(),
        )
