import numpy as np
import pytest
import torch
from scipy import ndimage

from headcount.learn import PersistenceLoss
from headcount.learn.losses.segmentation import compute_dice_loss
from headcount.topology.dot_map import build_dot_map
from test_support.persistence import compute_gudhi_diagram


def make_uniform_noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_loss_is_equation_1_summed_over_tiles(connectivity):
    likelihood = make_uniform_noise(2, 1, 23, 31)
    points = [make_uniform_noise(40, 2) * torch.tensor([31, 23]), torch.empty(0, 2)]
    expected = 0
    for image_likelihood, xy in zip(likelihood[:, 0].numpy(), points, strict=True):
        for row, column in np.ndindex(3, 4):
            tile = image_likelihood[10 * row : 10 * row + 10, 10 * column : 10 * column + 10]
            diagram = compute_gudhi_diagram(tile, connectivity)
            persistences = sorted((mode - saddle for mode, saddle in diagram), reverse=True)
            point_count = sum((x // 10, y // 10) == (column, row) for x, y in xy.tolist())
            expected += sum(persistences[point_count:]) - sum(persistences[:point_count])
    loss = PersistenceLoss(10, connectivity, shift=False)(likelihood, points)
    assert loss.item() == pytest.approx(expected / 41)


@pytest.mark.parametrize("tile", [20, 50])
def test_target_map_prevents_a_penalty_at_tile_borders(tile):
    points = make_uniform_noise(40, 2) * 200
    target_map = torch.from_numpy(build_dot_map(points.numpy(), (200, 200)))[None, None].double()
    loss, likelihood = PersistenceLoss(tile, shift=False), target_map.clone().requires_grad_()
    tile_positions = np.ndindex(200 // tile, 200 // tile)
    tiles = (target_map[0, 0, tile * y :, tile * x :][:tile, :tile] for y, x in tile_positions)
    blob_count = sum(ndimage.label(tile_map, np.ones((3, 3)))[1] for tile_map in tiles)
    loss_value = loss(likelihood, [points], truth=target_map)
    loss_value.backward()
    assert loss_value.item() == pytest.approx(-blob_count / (blob_count + 1))
    assert likelihood.grad[target_map == 1].max() <= 0 <= likelihood.grad[target_map == 0].min()
    assert loss(target_map, [points]) > -0.8
    assert loss(target_map, [points], ignore=target_map, truth=target_map) == 0


def test_gradient_matches_finite_differences():
    loss, points = PersistenceLoss(5, shift=False), [torch.tensor([[2.0, 2.0], [7.0, 3.0]])]
    assert torch.autograd.gradcheck(
        lambda x: loss(x, points), make_uniform_noise(1, 1, 8, 9).requires_grad_()
    )


def test_gradient_descent_leaves_one_blob_per_point():
    logits = (make_uniform_noise(1, 1, 20, 20) - 0.5).requires_grad_()
    points, optimizer = [make_uniform_noise(4, 2) * 20], torch.optim.Adam([logits], 0.1)
    for _ in range(300):
        optimizer.zero_grad()
        likelihood = logits.sigmoid()
        (PersistenceLoss(20, shift=False)(likelihood, points) + likelihood.mean()).backward()
        optimizer.step()
    assert ndimage.label(logits[0, 0].detach() > 0, np.ones((3, 3)))[1] == 4


def test_tile_offset_is_random_only_in_training_mode():
    loss, arguments = (
        PersistenceLoss(8),
        (make_uniform_noise(1, 1, 20, 20), [make_uniform_noise(9, 2) * 20]),
    )
    torch.manual_seed(0)
    assert len({loss(*arguments).item() for _ in range(5)}) > 1
    assert len({loss.eval()(*arguments).item() for _ in range(5)}) == 1


def test_ignored_pixels_and_points_do_not_affect_the_loss():
    likelihood, ignore = (
        make_uniform_noise(1, 1, 20, 20).requires_grad_(),
        torch.zeros(1, 1, 20, 20),
    )
    ignore[..., 13:] = 1
    loss, point = PersistenceLoss(10, shift=False), [3.0, 3.0]
    loss_value = loss(likelihood, [torch.tensor([point, [15.0, 3.0]])], ignore)
    loss_value.backward()
    assert not likelihood.grad[..., 13:].any() and likelihood.grad[..., :13].any()
    assert loss_value == loss(
        likelihood * (1 - ignore) + ignore, [torch.tensor([point])], ignore[0]
    )


DEVICES = ["cpu", *[pytest.param("cuda", marks=pytest.mark.gpu)] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(
    "values",
    [
        torch.zeros(1, 1, 9, 9),
        make_uniform_noise(1, 1, 60, 70).round(),
        make_uniform_noise(1, 1, 1, 80),
    ],
)
def test_loss_is_finite_for_degenerate_maps_of_any_dtype(device, dtype, values):
    likelihood = values.to(device, dtype, copy=True).requires_grad_()
    points = [torch.tensor([[0, 0], [0, 0], [500, -1]], device=device)]
    loss = PersistenceLoss()(likelihood, points)
    loss.backward()
    assert loss.isfinite() and loss.device == likelihood.device
    assert likelihood.grad.isfinite().all()


@pytest.mark.parametrize(
    ("likelihood", "points", "message"),
    [
        (torch.full((1, 1, 4, 4), torch.nan), [torch.empty(0, 2)], "NaN"),
        (torch.zeros(1, 4, 4), [torch.empty(0, 2)], r"\(N, 1, H, W\)"),
        (torch.zeros(2, 1, 4, 4), [torch.empty(0, 2)], "2 likelihood maps but 1"),
        (torch.zeros(1, 1, 4, 4), [torch.zeros(2, 3)], r"\(K, 2\)"),
    ],
)
def test_invalid_input_raises_value_error(likelihood, points, message):
    with pytest.raises(ValueError, match=message):
        PersistenceLoss()(likelihood, points)


def test_dice_loss_is_zero_for_a_correct_map_even_if_empty():
    ones, zeros = torch.ones(9), torch.zeros(9)
    assert compute_dice_loss(ones, ones) == compute_dice_loss(zeros, zeros) == 0
    assert compute_dice_loss(ones, zeros) == pytest.approx(0.9)
