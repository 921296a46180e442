import numpy as np
import pytest

from headcount.inference.loading import load_predictor
from headcount.inference.preprocessing import StreamState
from test_support.rooms import make_room_image


def test_region_inference_matches_full_frame_inference():
    predictor, state = load_predictor("video"), StreamState()
    previous_frame, inferred_frame_count = None, 0
    for index, people_count in enumerate([0, 1, 1, 2, 3, 3, 2, 1, 1, 0, 0]):
        frame = make_room_image(people_count)
        model_input = predictor.preprocess(frame, state, index / 25)
        if model_input.region:
            inferred_frame_count += frame[model_input.region.input_window].size / frame.size
        actual = predictor.postprocess(*predictor.run_batch([model_input]), state).detections
        expected = predictor.predict_image(frame, previous_frame).detections
        assert len(actual) == people_count
        assert np.sort(actual.boxes, 0) == pytest.approx(np.sort(expected.boxes, 0), abs=3)
        previous_frame = frame
    assert inferred_frame_count < 4
