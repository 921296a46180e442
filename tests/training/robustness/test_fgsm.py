import json

import numpy as np
import pytest
from PIL import Image

import headcount
from headcount.datasets import Sample
from headcount.inference.loading import BUNDLED_MODELS
from headcount.learn.models.factory import build_network
from headcount.learn.recipe import NetworkRecipe
from headcount.learn.robustness.fgsm import FGSMAttack
from test_support.networks import export_with_recipe
from test_support.paths import SAMPLE_IMAGE_PATH

POINTS = np.array([(100.0, 100)])


@pytest.fixture(scope="module")
def label_path(tmp_path_factory):
    """Three frames of a slow pan, labeled with the video model's own boxes."""
    directory, lines = tmp_path_factory.mktemp("street"), []
    for index in range(3):
        frame = Image.open(SAMPLE_IMAGE_PATH).crop((200 + 3 * index, 100, 648 + 3 * index, 532))
        frame.save(directory / f"{index}.png")
        boxes = ", ".join(str(tuple(box)) for box in headcount.count(frame, "video").boxes.tolist())
        lines.append(f'"{index}.png": {boxes};\n')
    (directory / "street.idl").write_text("".join(lines))
    return directory / "street.idl"


def test_command_compares_two_models(run_cli, tmp_path, label_path):
    recipe = NetworkRecipe(
        architecture="mpsn", backbone="resnet18", motion="dis", short_side=(128, 128)
    )
    model_name = "$x_{$.onnx"  # invalid as Matplotlib math text
    (tmp_path / model_name).write_bytes(export_with_recipe(build_network(recipe), recipe))
    options = ["--epsilons", "0.1,0.01", "--plots", "plots", "--format", "jsonl"]
    result = run_cli("robustness", label_path, "--model", "video", "--model", model_name, *options)
    *rows, crossings = map(json.loads, result.stdout.splitlines())
    assert [row["epsilon"] for row in rows] == [0, 0.01, 0.1] * 2
    clean_row, weak_row, strong_row = rows[:3]
    metrics = json.loads(run_cli("evaluate", label_path, "--format", "jsonl").stdout)
    assert clean_row["ap50"] == pytest.approx(metrics["ap50"], abs=1e-3)
    assert clean_row["ap50"] > weak_row["ap50"] > strong_row["ap50"]
    assert 0 == clean_row["ni"] < weak_row["ni"] < strong_row["ni"]
    assert crossings.keys() == {"models", "ap50_crossing", "ni_crossing", "ni_crossing_eq17"}
    assert {path.name for path in tmp_path.glob("plots/*")} == {"curves.png", "heat-maps.png"}


def test_existing_plot_file_is_kept(run_cli, tmp_path, label_path):
    (tmp_path / "curves.png").write_bytes(b"user data")
    run_cli("robustness", label_path, "--epsilons", "0.1", "--pictures", "2", "--plots", ".")
    assert (tmp_path / "curves.previous1.png").read_bytes() == b"user data"


def test_both_frames_are_perturbed_by_epsilon(label_path):
    previous_path, image_path = label_path.with_name("0.png"), label_path.with_name("1.png")
    sample = Sample("b", image_path, POINTS, previous_image_path=previous_path)
    clean_result, attack_result = FGSMAttack(BUNDLED_MODELS["video"], {}).attack_sample(
        sample, [0, 4 / 255]
    )
    assert abs(attack_result.image.astype(int) - clean_result.image).max() == 4
    assert (
        abs(attack_result.motion_image.astype(int) - clean_result.motion_image).max() == 8
    )  # Eq. 15, t = 2


def test_image_without_a_previous_frame_has_no_motion(label_path):
    sample = Sample("b", label_path.with_name("1.png"), POINTS)
    (result,) = FGSMAttack(BUNDLED_MODELS["video"], {}).attack_sample(sample, [0.1])
    assert not result.motion_image.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--epsilons", "8"], "up to 1"), (["--model", "photo"], "takes compact-video")],
)
def test_invalid_option_is_rejected(run_cli, label_path, options, message):
    assert message in run_cli("robustness", label_path, *options, status=2).stderr
