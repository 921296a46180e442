"""Measure how the persistence weight affects a U-Net that overfits three synthetic images.

    python experiments/measure_persistence_weight.py

The network is TopoCount's with an eighth of the channels. Each row gives the count MAE and Dice
loss on the training images, and the median ratio of the persistence gradient's norm to Dice's, at
the logits.
"""

from itertools import product

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from headcount.learn.losses.segmentation import compute_dice_loss, compute_localization_losses
from headcount.learn.models.reference.topocount import TopoCountUNet
from headcount.learn.recipe import LossRecipe, NetworkRecipe
from headcount.topology.dot_map import build_dot_map
from headcount.topology.peaks import apply_double_threshold

IMAGE_SIZE, HEAD_COUNT, MIN_HEAD_DISTANCE = 96, 17, 7
STEP_COUNTS, WEIGHTS, SEEDS = (300, 1000), (0, 0.1, 1), (0, 1, 2)


def generate_example(seed: int) -> tuple[Tensor, Tensor]:
    """Return an image of dark discs on multiscale noise, and its dot map."""
    rng, points, shape = np.random.default_rng(seed), np.empty((0, 2)), (IMAGE_SIZE, IMAGE_SIZE)
    while len(points) < HEAD_COUNT:
        point = rng.random(2) * IMAGE_SIZE
        if np.linalg.norm(points - point, axis=1).min(initial=np.inf) > MIN_HEAD_DISTANCE:
            points = np.vstack([points, point])
    image = 0.55 + sum(cv2.resize(rng.normal(0, 0.13, (n, n, 3)), shape) for n in (6, 16, 40))
    for center in points + rng.normal(0, 1, points.shape):
        radius, color = int(rng.integers(3, 7)), rng.uniform(0, 0.35) + rng.normal(0, 0.05, 3)
        cv2.circle(image, center.astype(int).tolist(), radius, color.tolist(), cv2.FILLED)
    image_tensor = torch.tensor(image.clip(0, 1)).float().permute(2, 0, 1)[None]
    return image_tensor, torch.tensor(build_dot_map(points, shape)).float()[None, None]


def run_variant(step_count: int, weight: float, seed: int) -> str:
    torch.manual_seed(seed)
    network = TopoCountUNet(NetworkRecipe(same_padding=True), pretrained=False, base_channels=8)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    recipe, rng = LossRecipe(bce=0, persistence=weight, warmup=0.3), np.random.default_rng(seed)
    examples, gradient_ratios = [generate_example(3 * seed + index) for index in range(3)], []
    for step in range(step_count):
        progress, (image, dot_map) = step / step_count, examples[rng.integers(3)]
        optimizer.param_groups[0]["lr"] = 1e-3 * min((step + 1) / 50, 1, (1 - progress) / 0.7)
        outputs = network(image)
        targets = {"dot_map": dot_map, "valid_mask": torch.ones_like(dot_map)}
        targets["tile_seed"] = torch.tensor(step)
        losses = compute_localization_losses(outputs, targets, recipe, 1, progress)
        if "persistence" in losses:
            norms = {
                name: torch.autograd.grad(loss, outputs["likelihood"], retain_graph=True)[0].norm()
                for name, loss in losses.items()
            }
            gradient_ratios.append(norms["persistence"] / norms["dice"])
        optimizer.zero_grad()
        sum(losses.values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3)
        optimizer.step()
    count_errors, dice_losses = [], []
    for image, dot_map in examples:
        likelihood = network(image)["likelihood"].detach().sigmoid()
        blobs = apply_double_threshold(likelihood[0, 0].numpy(), 0.5, 0.4)
        count_errors.append(abs(ndimage.label(blobs, np.ones((3, 3)))[1] - HEAD_COUNT))
        dice_losses.append(compute_dice_loss(likelihood, dot_map))
    return (
        f"MAE {np.mean(count_errors):.1f}, Dice loss {np.mean(dice_losses):.3f}, "
        f"gradient ratio {np.median(gradient_ratios or 0):.1f}"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for step_count, weight, seed in product(STEP_COUNTS, WEIGHTS, SEEDS):
        result = run_variant(step_count, weight, seed)
        print(f"{step_count} steps, weight {weight}, seed {seed}: {result}", flush=True)
