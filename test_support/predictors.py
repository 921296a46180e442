"""A predictor on a fake session, for tests whose subject is not the network's weights."""

import numpy as np

from headcount.inference.predictor import Predictor
from headcount.model_card import BoxDecoderConfig, CountIntervalConfig, ModelCard
from test_support.rooms import HEAD_POSITIONS, ROOM_SIZE

HEAD_HALF_SIZE = 12
MIN_HEAD_CONTRAST = 0.1  # standard deviation over mean; the wall has almost none


class FakeRoomSession:
    """Detects the people of `make_room_image` at any resolution, by the texture at each seat."""

    output_names = ("scores", "boxes")

    def __init__(self):
        self.batch_sizes = []

    def run(self, inputs):
        images = inputs["image"]
        self.batch_sizes.append(len(images))
        scale_xy = np.divide((images.shape[2], images.shape[1]), ROOM_SIZE)
        corners = [(HEAD_POSITIONS + sign * HEAD_HALF_SIZE) * scale_xy for sign in (-1, 1)]
        boxes = np.hstack(corners)
        scores = [[self._score_box(image, box) for box in boxes] for image in images]
        return {"scores": np.float32(scores), "boxes": np.float32([boxes] * len(images))}

    @staticmethod
    def _score_box(image, box):
        left, top, right, bottom = box.astype(int)
        gray = image[top : bottom + 1, left : right + 1].mean(axis=2)
        return 0.9 if gray.std() > MIN_HEAD_CONTRAST * gray.mean() else 0


def make_fake_predictor():
    card = ModelCard(
        decoder=BoxDecoderConfig(),
        change_detection=None,  # the session needs whole frames
        count_interval=CountIntervalConfig(error_quantile=0.4),
    )
    return Predictor(FakeRoomSession(), card)
