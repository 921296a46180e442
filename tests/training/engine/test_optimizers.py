import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from headcount.learn.engine.optimizers import build_optimizer, orthogonalize_matrices
from headcount.learn.engine.schedule import compute_learning_rate
from headcount.learn.recipe import ScheduleRecipe

MUON_SCHEDULE = ScheduleRecipe(optimizer="muon", weight_decay=0.5)


@given(st.integers(1, 20), st.integers(40, 90), st.booleans(), st.floats(1e-6, 1e6))
def test_orthogonalization_keeps_singular_vectors_and_moves_values_near_one(
    short_side, long_side, is_tall, scale
):
    shape = (long_side, short_side) if is_tall else (short_side, long_side)
    matrix = np.random.default_rng(0).normal(0, scale, shape)
    left_vectors, _, right_vectors = np.linalg.svd(matrix, full_matrices=False)
    orthogonalize_matrices([result := torch.tensor(matrix)])
    values = left_vectors.T @ result.numpy() @ right_vectors.T
    assert np.allclose(values, np.diag(values.diagonal()), atol=1e-8)
    assert values.diagonal() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("allow_padding", [False, True])
def test_batched_orthogonalization_equals_one_matrix_at_a_time(allow_padding):
    torch.manual_seed(0)
    shapes = [(20, 50), (50, 20), (32, 90), (17, 17), (64, 40)]
    matrices = [
        torch.randn(shape, dtype=torch.float64) * 10**index for index, shape in enumerate(shapes)
    ]
    expected = [matrix.clone() for matrix in matrices]
    for matrix in expected:
        orthogonalize_matrices([matrix])
    orthogonalize_matrices(matrices, allow_padding)
    torch.testing.assert_close(matrices, expected)


def test_muon_matches_pytorch_muon_on_matrices_and_adamw_on_biases():
    torch.manual_seed(0)
    layer, reference_layer, initial_layer = (nn.Linear(48, 16) for _ in range(3))
    for module in (layer, reference_layer):
        module.load_state_dict(initial_layer.state_dict())
    optimizers = [
        build_optimizer(layer, MUON_SCHEDULE),
        torch.optim.Muon([reference_layer.weight], 1e-3, 0.5, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([reference_layer.bias], 1e-3, weight_decay=0),
    ]
    for _ in range(5):
        for pair in zip(layer.parameters(), reference_layer.parameters(), strict=True):
            pair[0].grad = torch.randn_like(pair[0])
            pair[1].grad = pair[0].grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    update_norm = (reference_layer.weight - initial_layer.weight).norm()
    assert (layer.weight - reference_layer.weight).norm() < 0.03 * update_norm
    assert torch.allclose(layer.bias, reference_layer.bias)


def test_muon_update_is_independent_of_memory_format():
    weights = []
    for memory_format in (torch.contiguous_format, torch.channels_last):
        torch.manual_seed(0)
        layer = nn.Conv2d(16, 24, 3, bias=False).to(memory_format=memory_format)
        layer.weight.grad = torch.randn(layer.weight.shape).to(memory_format=memory_format)
        build_optimizer(layer, MUON_SCHEDULE).step()
        weights.append(layer.weight)
    torch.testing.assert_close(*weights, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "step", "progress", "expected_factor"),
    [
        ({}, 0, 0, 0.02),
        ({}, 100, 0.2, 1),
        ({}, 100, 0.65, 0.5),
        ({"use_lr_schedule": False, "lr_milestones": (0.3, 0.7, 0.9)}, 0, 0.7, 0.01),
    ],
)
def test_learning_rate_follows_the_schedule(settings, step, progress, expected_factor):
    schedule = ScheduleRecipe(learning_rate=2, **settings)
    assert compute_learning_rate(schedule, step, progress) == pytest.approx(2 * expected_factor)
