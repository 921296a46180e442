import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.datasets import Sample
from headcount.inference.loading import load_predictor
from headcount.learn.data.image_cache import compute_shared_white_level
from headcount.learn.engine.scale_fitting import fit_object_scale, is_target_class_detected
from headcount.learn.recipe import CropRecipe
from headcount.media.image.reader import read_image
from headcount.model_card import ObjectScaleConfig
from test_support.datasets import make_blob_image
from test_support.objects import OBJECT_KINDS, render_objects, write_labeled_images
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.training import make_training_data

SEED_OBJECTS = replace(
    OBJECT_KINDS["seeds"], image_size=(800, 600), object_width=50, count_range=(10, 40)
)


def test_command_learns_new_objects_offline_from_point_labels(run_cli_subprocess, tmp_path):
    write_labeled_images(tmp_path / "seeds", SEED_OBJECTS, range(10))
    # The recipe fixes the step count, which must not depend on the machine's speed.
    (tmp_path / "r.toml").write_text(
        'extends = "own"\n[schedule]\nsteps = 120\n[crops]\nbatch_size = 3'
    )
    # A subprocess, because huggingface_hub reads these variables on import.
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "missing")}
    result = run_cli_subprocess(
        "train", "seeds/labels.csv", "--out", "m.onnx", "--recipe", "r.toml", env=environment
    )
    errors = re.findall(r"(?:Before|After)\n.*\(([\d.]+)% of the count", result.stderr)
    initial_error, final_error = map(float, errors)
    assert final_error <= 10 < initial_error
    assert 0.25 < load_predictor(tmp_path / "m.onnx").card.object_scale.scale_factor < 0.55
    for scale_factor in (1, 2):
        image, expected_points = render_objects(SEED_OBJECTS, 99, scale_factor)
        points = headcount.count(image, tmp_path / "m.onnx").points
        assert len(points) == pytest.approx(len(expected_points), rel=0.15)
        distances = np.linalg.norm(points[:, None] - expected_points, axis=2).min(axis=1)
        assert np.median(distances) < 12 * scale_factor


def test_16_bit_series_is_read_at_one_white_level(run_cli, tmp_path):
    image, points = make_blob_image(0)
    raw_image = np.asarray(image.convert("L"), np.uint16) * 12
    hot_pixel_image = raw_image.copy()
    hot_pixel_image[0, 0] = 65535
    for index, array in enumerate([hot_pixel_image, raw_image // 4, *[raw_image] * 3]):
        Image.fromarray(array).save(tmp_path / f"{index}.tif")
    rows = [f"{index}.tif,{x},{y}" for index in range(5) for x, y in points]
    (tmp_path / "labels.csv").write_text("\n".join(["image,x,y", *rows]))
    (tmp_path / "r.toml").write_text('extends = "own"\n[schedule]\nsteps = 2')
    run_cli("train", "labels.csv", "--out", "m.onnx", "--recipe", "r.toml")
    white_level = load_predictor(tmp_path / "m.onnx").card.white_level
    assert white_level == 4095
    medians = [np.median(read_image(tmp_path / f"{i}.tif", white_level)) for i in range(3)]
    assert medians == pytest.approx([145, 36, 145], abs=1)
    assert np.median(read_image(raw_image * 16, white_level)) == 145  # from a 16-bit camera
    assert compute_shared_white_level([tmp_path / f"{i}.tif" for i in (0, 2, 3, 4)]) == 4095
    assert np.median(read_image(np.full((2, 2, 3), 200.0), white_level)) == 200
    image_8_bit = np.rint(raw_image // 4 * (255 / 4095)).astype(np.uint8)
    scores, expected_scores = (
        headcount.count(source, tmp_path / "m.onnx").scores.tolist()
        for source in (tmp_path / "1.tif", image_8_bit)
    )
    assert scores == expected_scores


def test_bundled_model_already_detects_people():
    sample = Sample("a", SAMPLE_IMAGE_PATH, headcount.count(SAMPLE_IMAGE_PATH).points + 2)
    assert is_target_class_detected(load_predictor(), make_training_data(sample))


def test_bundled_model_does_not_detect_cars(tmp_path):
    image, points = render_objects(OBJECT_KINDS["cars"], 0)
    image.save(tmp_path / "a.png")
    data = make_training_data(Sample("a", tmp_path / "a.png", points))
    assert not is_target_class_detected(load_predictor(), data)


@pytest.mark.parametrize("points", [[(5, 5)], [(5, 5), (5, 5), (6, 5)], [(-40, 900)]])
def test_degenerate_points_give_a_valid_scale(tmp_path, points):
    render_objects(SEED_OBJECTS, 0)[0].resize((30, 9)).save(tmp_path / "a.png")
    data = make_training_data(Sample("a", tmp_path / "a.png", np.array(points, float)))
    _, crops, scale = fit_object_scale(data, CropRecipe(batch_size=2))
    assert 1 <= scale.scale_factor <= 3 and (crops.batch_size, crops.rotate_90) == (2, True)


def test_scale_factor_changes_only_for_a_clearly_different_width():
    scale = ObjectScaleConfig(scale_factor=0.5, object_width=20)
    scale_factors = [scale.compute_scale_factor(width) for width in (40, 30, 55, 80, 2)]
    assert scale_factors == [0.5, 0.5, 0.5, 0.25, 3]
