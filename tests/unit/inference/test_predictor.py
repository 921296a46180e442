import numpy as np
import pytest

from headcount.inference.loading import load_predictor
from test_support.predictors import make_fake_predictor
from test_support.rooms import make_room_image


def predict_batch(predictor, images):
    outputs = predictor.run_batch([predictor.preprocess(image) for image in images])
    return [predictor.postprocess(output).detections for output in outputs]


def test_images_of_equal_shape_share_one_session_call():
    predictor = make_fake_predictor()
    images = [make_room_image(1), make_room_image(2)[::2, ::2], make_room_image(3)]
    assert [*map(len, predict_batch(predictor, images))] == [1, 2, 3]
    assert predictor.session.batch_sizes == [2, 1]


@pytest.mark.parametrize("model", ["photo", "video"])
def test_batch_gives_same_detections_as_single_images(model):
    predictor, room = load_predictor(model), make_room_image()
    images = [room[:288, :384], room[:200, 500:], room[:288, 384:]]
    for image, actual in zip(images, predict_batch(predictor, images), strict=True):
        expected = predictor.predict_image(image).detections
        assert len(expected)
        np.testing.assert_allclose(actual.points, expected.points, atol=1e-3)


def test_other_thresholds_apply_without_running_network():
    predictor = make_fake_predictor()
    prediction = predictor.predict_image(make_room_image())
    decoder = predictor.card.decoder.with_updates({"dense_threshold": 1, "sparse_threshold": 1})
    strict_predictor = predictor.with_card(predictor.card.with_updates({"decoder": decoder}))
    strict_prediction = strict_predictor.select(prediction.candidates)
    assert (len(strict_prediction.detections), len(strict_prediction.low_confidence)) == (0, 3)
    assert predictor.session.batch_sizes == [1]
