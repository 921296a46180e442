import numpy as np
import pytest
import torch

from headcount.inference.loading import create_predictor
from headcount.inference.motion import compute_motion_image
from headcount.learn.data.box_targets import build_detr_targets
from headcount.learn.export import ExportWrapper, load_network
from headcount.learn.losses.detr import compute_detr_losses
from headcount.learn.models.factory import build_network
from headcount.learn.recipe import NetworkRecipe, load_recipe
from test_support.networks import (
    build_mpsn,
    count_parameters,
    export_with_recipe,
    make_box_labels,
    run_with_calibrated_batch_norm,
)


def make_noise_images(*shape):
    return np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)


@pytest.mark.parametrize(
    ("backbone", "parameter_count"),
    [("vgg16", 32_453_708), ("mobilenetv2_100", 1_676_108), ("resnet18", 6_525_260)],
)
def test_backbone_has_the_published_parameter_count_and_strides(backbone, parameter_count):
    network, image = build_mpsn(backbone, anchors=(32, 64)), torch.rand(1, 3, 64, 96)
    assert count_parameters(network) == parameter_count
    assert network.frame_stream.front_layers(image).shape[2:] == (16, 24)
    assert [output.shape for output in network(image, image)] == [(1, 4, 6, 2, 2), (1, 4, 6, 2, 4)]


@pytest.mark.parametrize("sfa", [False, True])
@pytest.mark.parametrize("dfa", ["gate", "sum"])
def test_streams_are_fused_as_in_equations_4_and_5(sfa, dfa):
    network, inputs, outputs = build_mpsn(sfa=sfa, dfa=dfa), {}, {}
    frame, motion = network.frame_stream, network.motion_stream
    stages = (frame.front_layers, motion.front_layers, frame.back_layers, motion.back_layers)

    def record_call(module, arguments, output):
        inputs[module], outputs[module] = arguments[0], output

    for module in (*stages, network.detector):
        module.register_forward_hook(record_call)
    network(*torch.rand(2, 1, 3, 64, 64))
    h_fn, h_fdn, h_bn, h_bdn = (outputs[stage] for stage in stages)
    assert torch.equal(inputs[frame.back_layers], h_fn + h_fdn if sfa else h_fn)
    assert torch.equal(inputs[motion.back_layers], h_fdn)
    gate = h_bdn.sigmoid() if dfa == "gate" else 1
    assert torch.allclose(inputs[network.detector], h_bn * gate + h_bdn)


def test_hidden_layers_preserve_the_activation_scale():
    detector, features = build_mpsn().detector, torch.randn(1, 256, 16, 16).relu()
    assert 0.5 < detector(features).std() / features.std() < 2


def test_difference_image_is_the_absolute_difference():
    frame, previous_frame = make_noise_images(2, 32, 32)
    expected = abs(frame.astype(int) - previous_frame)
    assert (compute_motion_image("difference", frame, previous_frame) == expected).all()


def test_flow_image_encodes_a_horizontal_shift():
    frame = make_noise_images(16, 16).repeat(8, axis=0).repeat(8, axis=1)
    flow_image = compute_motion_image("dis", frame, np.roll(frame, 3, axis=1))
    assert np.median(flow_image, (0, 1)) == pytest.approx((152, 128, 24), abs=2)


def test_flow_image_of_a_thin_static_frame_is_neutral():
    frame = make_noise_images(16, 128)
    assert (compute_motion_image("dis", frame, frame) == (128, 128, 0)).all()


@pytest.mark.parametrize(
    ("architecture", "motion"),
    [("mpsn", "difference"), ("mpsn", "none"), ("mpsn", "raft"), ("detector", "none")],
)
def test_exported_model_matches_pytorch_at_another_input_size(architecture, motion):
    """RAFT has random weights here, so the quality of its flow is not tested."""
    backbone = {"backbone": "mobilenetv2_100"} if architecture == "mpsn" else {}
    recipe = NetworkRecipe(architecture=architecture, motion=motion, **backbone)
    torch.manual_seed(0)
    network, (frames, motion_images) = build_network(recipe), make_noise_images(2, 1, 160, 192)
    expected = run_with_calibrated_batch_norm(network, frames, motion_images)
    session = create_predictor(export_with_recipe(network, recipe)).session
    outputs = session.run({"image": frames, "motion": motion_images})
    assert np.allclose(outputs["boxes"], expected["boxes"], atol=0.05)
    assert outputs["scores"].max() == pytest.approx(expected["scores"].max().item(), abs=1e-4)


def test_fchd_has_one_stream_and_one_hidden_layer():
    backbone_count, hidden_count, head_count = 14_714_688, 9 * 512 * 512 + 512, 513 * 2 * (2 + 4)
    network = build_network(load_recipe("fchd").network)
    assert count_parameters(network) == backbone_count + hidden_count + head_count


@pytest.fixture(scope="module")
def trained_detr():
    """The network after 8 steps on one batch, and the loss of each step."""
    torch.manual_seed(0)
    network = build_network(load_recipe("mpsn-detr").network)
    inputs = torch.from_numpy(make_noise_images(2, 2, 64, 96)).permute(0, 1, 4, 2, 3) / 255
    targets = build_detr_targets(
        [make_box_labels([(10, 10, 30, 34)]), make_box_labels([])], (64, 96)
    )
    optimizer, losses = torch.optim.Adam(network.parameters(), 1e-4, fused=True), []
    for _ in range(8):
        (loss,) = compute_detr_losses(network(*inputs), targets).values()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return network, losses


def test_detr_loss_decreases(trained_detr):
    _, losses = trained_detr
    assert losses[-1] < 0.9 * losses[0]


def test_exported_detr_matches_the_reloaded_network(tmp_path, trained_detr):
    content = export_with_recipe(trained_detr[0], load_recipe("mpsn-detr").network)
    (tmp_path / "m.onnx").write_bytes(content)
    images = make_noise_images(2, 1, 64, 96)
    with torch.no_grad():
        expected = ExportWrapper(load_network(tmp_path / "m.onnx")[0]).eval()(
            *torch.from_numpy(images)
        )
    outputs = create_predictor(content).session.run({"image": images[0], "motion": images[1]})
    assert np.allclose(outputs["boxes"], expected["boxes"], atol=0.05)
    assert np.allclose(outputs["scores"], expected["scores"], atol=1e-4)
