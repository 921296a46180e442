import math

import numpy as np
import pytest

import headcount
from headcount.errors import UsageError
from headcount.inference.loading import load_predictor
from headcount.media.image.reader import read_image
from test_support.crowds import make_dense_crowd
from test_support.files import parse_json_lines
from test_support.paths import REPOSITORY_ROOT
from test_support.predictors import make_fake_predictor

MODEL_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/v0.1.0/models"
CROWD_IMAGE = np.asarray(make_dense_crowd(192, 16))


@pytest.mark.parametrize("model", ["photo", "video"])
def test_threshold_selects_the_heads_with_at_least_that_score(model):
    all_scores = headcount.count(CROWD_IMAGE, model, threshold=0.03).scores
    threshold = float(np.quantile(all_scores, 0.8))
    scores = headcount.count(CROWD_IMAGE, model, threshold=threshold).scores
    assert 0 < len(scores) < len(all_scores)
    assert scores == pytest.approx(all_scores[all_scores >= threshold])


@pytest.mark.parametrize("method", ["threshold", "density"])
def test_threshold_applies_to_the_reference_decoders(method):
    predictor = load_predictor(MODEL_DIRECTORY / f"format{1 + (method == 'density')}-{method}.onnx")
    image = read_image(MODEL_DIRECTORY / "blobs.png")
    default_scores = predictor.count_people(image).scores
    threshold = float(default_scores.min() + default_scores.max()) / 2
    scores = predictor.with_threshold(threshold).count_people(image).scores
    assert 0 < len(scores) < len(default_scores) and scores.min() >= threshold


@pytest.mark.parametrize("threshold", [0, -0.1, 50, math.nan, "0.5"])
def test_invalid_threshold_is_refused(threshold):
    with pytest.raises(UsageError, match=r"threshold must be a number > 0 and <= 1, got"):
        make_fake_predictor().with_threshold(threshold)


def test_count_command_applies_the_threshold(run_cli, tmp_path):
    make_dense_crowd(192, 16).save(tmp_path / "crowd.png")
    result = run_cli("count", "crowd.png", "--threshold", 0.6, "--format", "jsonl")
    (record,) = parse_json_lines(result)
    assert record["count"] == len(headcount.count(CROWD_IMAGE, threshold=0.6))
    assert record["count"] < len(headcount.count(CROWD_IMAGE))
