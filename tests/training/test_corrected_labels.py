"""The labels that the page downloads are a dataset for `train`."""

import io
import zipfile

from headcount.inference.loading import load_predictor
from test_support.photo_service import describe_result, encode_png, make_form, open_photo_client
from test_support.views import make_scene


def test_train_takes_the_downloaded_archive(run_cli, tmp_path):
    contents = {f"{seed}.png": encode_png(make_scene((120, 120), seed)[0]) for seed in range(2)}
    corrections = {"added": [[60, 60]], "removed": [0, 1]}
    with open_photo_client(tmp_path) as client:
        descriptions = []
        for name, content in contents.items():
            result = client.post("/api/count?preview=true", content=content).json()
            descriptions.append(describe_result(name, result, corrections=corrections))
        response = client.post("/api/photos/labels.zip", files=make_form(descriptions, contents))
    zipfile.ZipFile(io.BytesIO(response.content)).extractall(tmp_path / "corrected")
    (tmp_path / "r.toml").write_text(
        'extends = "own"\n[schedule]\nsteps = 1\n[crops]\nbatch_size = 2'
    )
    run_cli("train", "corrected/labels.csv", "--out", "m.onnx", "--recipe", "r.toml")
    assert load_predictor(tmp_path / "m.onnx").card.trained_on[-1].image_count == 1  # 1 validates
