"""The bundled model `photo`: detection quality, the pyramid and tiling."""

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.core.box_ops import compute_containment_mask
from headcount.evaluation.point_metrics import match_points
from headcount.inference.batching import run_tasks
from headcount.inference.loading import load_predictor
from headcount.inference.pyramid import infer_pyramid
from headcount.inference.tiling import infer_tiled
from test_support.crowds import SAMPLE_HEAD_POINTS, make_crowd_strip
from test_support.paths import SAMPLE_IMAGE_PATH

MAX_SAMPLE_COUNT = 27  # up to ten more people are occluded or distant
MIN_MATCH_COUNT = 0.75 * len(SAMPLE_HEAD_POINTS)


def infer_levels(image):
    predictor, levels = load_predictor(), []
    task = infer_pyramid(
        image, predictor.card.tiling, predictor.card.decoder.pyramid, levels.append
    )
    run_tasks(predictor.session, [task])
    return levels


def test_sample_heads_are_detected():
    people = headcount.count(SAMPLE_IMAGE_PATH)
    assert match_points(SAMPLE_HEAD_POINTS, people.points, 15).sum() >= MIN_MATCH_COUNT
    assert len(people) <= MAX_SAMPLE_COUNT
    assert (np.diff(people.scores) <= 0).all() and 0 < people.scores[-1] <= people.scores[0] <= 1


@pytest.mark.parametrize("scale", [2, 3, 5])
def test_count_is_stable_across_resolutions(sample_image, scale):
    upscaled_image = sample_image.resize((800 * scale, 564 * scale), Image.Resampling.LANCZOS)
    people = headcount.count(upscaled_image)
    assert len(people) == pytest.approx(len(headcount.count(sample_image)), rel=0.15)
    assert match_points(SAMPLE_HEAD_POINTS, people.points / scale, 15).sum() >= MIN_MATCH_COUNT
    assert len(people) <= MAX_SAMPLE_COUNT


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (40, 2), (480, 640), (2000, 3000)])
@pytest.mark.parametrize("fill", [0, 128, 255, "noise"])
def test_blank_or_noise_image_has_no_detections(shape, fill):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    people = headcount.count(noise if fill == "noise" else np.full_like(noise, fill))
    assert people.points.shape == (0, 2) and people.count_range[0] == 0


def test_count_scales_to_twenty_thousand_people():
    strip = make_crowd_strip(reduction=6)
    count_per_strip = len(headcount.count(np.tile(strip, (6, 4, 1)))) / 24
    row_count, column_count = int(23_000 / count_per_strip / 20), 20
    people = headcount.count(np.tile(strip, (row_count, column_count, 1)))
    assert len(people) > 20_000
    assert len(people) == pytest.approx(count_per_strip * row_count * column_count, rel=0.1)


@pytest.mark.parametrize("upscale_factor", [1, 2])
def test_tiled_maps_match_untiled_maps(sample_image, upscale_factor):
    predictor, image = load_predictor(), np.array(sample_image.resize((401, 283)))
    tasks = [
        infer_tiled(image, predictor.card.tiling.with_updates({"tile_size": size}), upscale_factor)
        for size in (4000, 160 * upscale_factor)
    ]
    untiled_maps, tiled_maps = run_tasks(predictor.session, tasks)
    assert (
        np.corrcoef(untiled_maps["likelihood"].ravel(), tiled_maps["likelihood"].ravel())[0, 1]
        > 0.99
    )
    assert tiled_maps["density"].sum() == pytest.approx(untiled_maps["density"].sum(), rel=0.02)


def test_no_mode_is_duplicated_or_lost_between_decoding_windows(sample_image):
    image = np.tile(np.asarray(sample_image.crop((0, 80, 800, 220)).reduce(2)), (8, 2, 1))
    predictor = load_predictor()
    decoder = predictor.card.decoder.with_updates({"window_size": 37})
    windowed_predictor = predictor.with_card(predictor.card.with_updates({"decoder": decoder}))
    expected, actual = predictor.count_people(image), windowed_predictor.count_people(image)
    assert len(actual) == len(expected) > 100
    assert match_points(expected.points, actual.points, 0.01).sum() >= 0.99 * len(expected)


def test_pyramid_levels_partition_image(sample_image):
    canvas = np.full((1024, 1024, 3), 128, np.uint8)
    canvas[:512] = sample_image.crop((30, 80, 330, 230)).resize((1024, 512))
    canvas[768:] = np.tile(sample_image.crop((32, 100, 800, 228)).reduce(4), (8, 6, 1))[:, :1024]
    levels = infer_levels(canvas)
    assert levels[0].scale_factor < 1 < levels[-1].scale_factor
    coverage = sum(
        np.kron(level.assignment_mask, np.ones([round(2 / level.scale_factor)] * 2))
        for level in levels
    )
    assert (coverage == 1).all()


def test_blurred_image_is_downscaled_unless_one_block_is_sharp(sample_image):
    image = np.array(sample_image.resize((3200, 2256), Image.Resampling.BICUBIC))
    assert max(level.scale_factor for level in infer_levels(image)) <= 0.5
    image[:192, :192] = sample_image.crop((400, 80, 592, 272))
    assert max(level.scale_factor for level in infer_levels(image)) >= 1


def test_small_heads_are_suppressed_on_body_and_counted_beside_it(sample_image):
    canvas = np.full((1700, 2100, 3), 128, np.uint8)
    canvas[:, :1080] = sample_image.crop((150, 80, 330, 363)).resize((1080, 1700))
    crowd = np.tile(sample_image.crop((32, 100, 800, 228)).reduce(3), (5, 1, 1))
    height, width = crowd.shape[:2]
    body_box, background_box = ([x, 1050, x + width, 1050 + height] for x in (400, 1700))
    for left, top, right, bottom in (body_box, background_box):
        canvas[top:bottom, left:right] = crowd
    points = headcount.count(canvas).points
    assert compute_containment_mask(points, np.array([background_box])).sum() > 30
    assert compute_containment_mask(points, np.array([body_box])).sum() == 0
