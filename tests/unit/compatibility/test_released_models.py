"""Model files of version 0.1.0 and earlier open, and give the results that 0.1.0 gave."""

import json

import numpy as np
import onnxruntime
import pytest

import headcount
from test_support.json_values import count_leaf_values
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

MODEL_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "models"
EXPECTED_RESULTS = json.loads((MODEL_DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("model_name", EXPECTED_RESULTS)
def test_model_gives_released_result(model_name):
    model_path = MODEL_DIRECTORY / f"{model_name}.onnx"
    result = headcount.count(MODEL_DIRECTORY / "blobs.png", model=model_path).as_json()
    for field, expected in EXPECTED_RESULTS[model_name].items():
        if field in ("points", "boxes", "scores"):
            # The tolerance is one unit of the last decimal that as_json writes.
            tolerance = 0.0011 if field == "scores" else 0.11
            np.testing.assert_allclose(result[field], expected, atol=tolerance, err_msg=field)
        else:
            assert json.loads(json.dumps(result[field])) == expected, field


@pytest.mark.parametrize("model_name", EXPECTED_RESULTS)
def test_no_stored_card_value_is_replaced_by_a_default(model_name, run_cli):
    model_path = MODEL_DIRECTORY / f"{model_name}.onnx"
    metadata = onnxruntime.InferenceSession(model_path).get_modelmeta().custom_metadata_map
    stored_card = json.loads(metadata["headcount"])
    del stored_card["format"], stored_card["task"], stored_card["decoding"]["method"]
    # Always 1, and never read: these models pad to `grid.multiple`.
    (stored_card["decoding"].get("framing") or {}).pop("multiple", None)
    loaded_card = json.loads(run_cli("models", model_path, "--format", "jsonl").stdout)
    assert not count_leaf_values(stored_card) - count_leaf_values(loaded_card)
