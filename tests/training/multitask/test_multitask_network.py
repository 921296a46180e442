import numpy as np
import pytest
import torch

from headcount.inference.loading import create_predictor
from headcount.learn.export import export_model, load_network
from headcount.learn.losses.multitask import compute_multitask_losses
from headcount.learn.models.factory import build_network, create_model_card
from headcount.learn.recipe import load_recipe

PHOTO_RECIPE = load_recipe("multitask").network
VIDEO_RECIPE = PHOTO_RECIPE.with_updates({"motion": "difference"})


@pytest.fixture(scope="module")
def video_network():
    torch.manual_seed(0)
    network = build_network(VIDEO_RECIPE).eval()
    for parameter in network.motion_stream.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return network


def test_a_still_frame_gives_the_outputs_of_the_network_without_motion(video_network):
    photo_network = build_network(PHOTO_RECIPE).eval()
    photo_network.load_state_dict(video_network.state_dict(), strict=False)
    image = torch.rand(1, 3, 64, 96)
    expected = photo_network(image)
    static_outputs, motion_outputs = (video_network(image, motion) for motion in (0 * image, image))
    assert all(torch.equal(static_outputs[name], expected[name]) for name in expected)
    assert not torch.equal(motion_outputs["likelihood"], expected["likelihood"])


def test_the_model_file_computes_and_restores_the_network(video_network, tmp_path):
    card = create_model_card(VIDEO_RECIPE)
    card = card.with_updates({"recipe": {"network": VIDEO_RECIPE.model_dump(mode="json")}})
    (path := tmp_path / "model.onnx").write_bytes(export_model(video_network, card))
    images = np.random.default_rng(0).integers(256, size=(2, 1, 64, 96, 3), dtype=np.uint8)
    outputs = create_predictor(path.read_bytes()).session.run(
        {"image": images[0], "motion": images[1]}
    )
    network = load_network(path)[0].eval()
    with torch.no_grad():
        inputs = torch.from_numpy(images).permute(0, 1, 4, 2, 3) / 255
        expected = video_network.decode_outputs(network(*inputs))
    assert all(np.allclose(outputs[name], expected[name], atol=1e-4) for name in expected)


def compute_mode_gradients(modes):
    """For one head at cell (8, 8), and a likelihood with the `modes` {cell: logit}."""
    rows, columns = torch.meshgrid(torch.arange(32), torch.arange(32), indexing="ij")
    logits = -20 - 0.01 * (rows + columns)  # a slope, whose only mode is the corner
    for cell, logit in modes.items():
        logits[cell] = logit
    logits.requires_grad_()
    outputs = {
        "likelihood": logits[None, None],
        "density": torch.zeros(1, 1, 16, 16),
        "box": torch.zeros(1, 4, 16, 16),
    }
    targets = {
        "heads": torch.tensor([[[1.0] * 6, [17, 17, 20, 20, 3.3, 1]]]),
        "head_indices": (torch.hypot(rows - 8.0, columns - 8.0) < 5)[None].short(),
        "density": torch.zeros(1, 16, 16),
        "loss_weights": torch.ones(1, 16, 16),
    }
    compute_multitask_losses(outputs, targets)["mode"].backward()
    cells = (logits.grad.abs() > 1e-3).nonzero().tolist()
    return {tuple(cell): "lower" if logits.grad[*cell] > 0 else "raise" for cell in cells}


def test_the_mode_loss_raises_one_mode_per_head_and_lowers_the_others():
    gradients = compute_mode_gradients({(9, 8): 1.0, (8, 12): 0.0, (25, 25): 0.0})
    assert gradients == {(9, 8): "raise", (8, 12): "lower", (25, 25): "lower"}


def test_the_mode_loss_raises_the_center_of_a_head_without_a_mode():
    assert compute_mode_gradients({}) == {(8, 8): "raise"}
