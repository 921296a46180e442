import json

import onnx
import pytest

import headcount
from headcount.errors import ModelError
from headcount.inference.loading import BUNDLED_MODELS, load_predictor
from headcount.model_card import BLANK_CHECKSUM, CARD_KEY, CHECKSUM_KEY, compute_checksum
from test_support.paths import RELEASE_FIXTURE_DIRECTORY, SAMPLE_IMAGE_PATH

CONTENT = (RELEASE_FIXTURE_DIRECTORY / "models" / "format2-density.onnx").read_bytes()


def edit_card(updates):
    model = onnx.load_from_string(CONTENT)
    card = json.loads(model.metadata_props[0].value) | updates
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card), CHECKSUM_KEY: BLANK_CHECKSUM})
    model.metadata_props[1].value = compute_checksum(model.SerializeToString())
    return model.SerializeToString()


def remove_card():
    model = onnx.load_from_string(CONTENT)
    del model.metadata_props[:]
    return model.SerializeToString()


def flip_weight_bit():
    content = bytearray(BUNDLED_MODELS["photo"].read_bytes())
    weights = [
        tensor.raw_data for tensor in onnx.load_from_string(bytes(content)).graph.initializer
    ]
    content[content.index(max(weights, key=len)) + 100] ^= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("make_content", "message"),
    [
        (lambda: b"", "not an ONNX model"),
        (lambda: CONTENT[: len(CONTENT) // 2], "damaged"),
        (remove_card, "not a headcount model"),
        (flip_weight_bit, "checksum"),
        (lambda: edit_card({"format": 6}), "newer"),
        (lambda: edit_card({"format": 5}), "invalid card: .*grid: Extra inputs"),
        (lambda: edit_card({"decoding": {"method": "other"}}), "invalid card of format 2.*other"),
    ],
)
def test_invalid_model_file_is_rejected(tmp_path, make_content, message):
    (tmp_path / "m.onnx").write_bytes(make_content())
    with pytest.raises(ModelError, match=f"m.onnx: .*{message}"):
        headcount.count(SAMPLE_IMAGE_PATH, model=tmp_path / "m.onnx")


def test_missing_model_file_is_reported(tmp_path):
    with pytest.raises(ModelError, match="No such file"):
        load_predictor(tmp_path / "missing.onnx")


def test_predictor_is_cached_until_file_changes(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(CONTENT)
    assert load_predictor(path) is load_predictor(path)
    path.write_bytes(edit_card({"description": "new"}))
    assert load_predictor(path).card.description == "new"
