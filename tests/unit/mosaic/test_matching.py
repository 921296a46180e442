import numpy as np

from headcount.mosaic.features import extract_features
from headcount.mosaic.homography import transform_points
from headcount.mosaic.matching import match_views
from test_support.views import make_background


def add_watermark(image):
    image = image.copy()
    image[-70:, -100:] = make_background((100, 70), seed=9)
    return extract_features(image)


def test_shared_watermark_does_not_align_unrelated_photos():
    first, second = (add_watermark(make_background((400, 300), seed)) for seed in (0, 1))
    assert match_views(first, second) is None


def test_scene_is_aligned_despite_a_shared_watermark():
    scene = make_background((740, 300))
    match = match_views(add_watermark(scene[:, :400]), add_watermark(scene[:, 340:]))
    point = np.array([[0.45, -0.2]])
    assert np.allclose(transform_points(match.homography, point), point - (0.85, 0), atol=0.003)


def test_mirrored_photo_is_not_aligned():
    scene = make_background((240, 180))
    assert match_views(extract_features(scene), extract_features(scene[:, ::-1].copy())) is None
