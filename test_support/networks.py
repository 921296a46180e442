"""Builders of networks and their labels."""

import numpy as np
import torch

from headcount.core.array_types import ImageSize
from headcount.learn.data.crop import BoxLabels, Crop
from headcount.learn.export import ExportWrapper, export_model
from headcount.learn.models.factory import build_network, create_model_card
from headcount.learn.recipe import NetworkRecipe

ANCHOR_IMAGE_SHAPE = (160, 320)
_CENTERS = np.stack(np.meshgrid(np.arange(20), np.arange(10)), axis=-1).reshape(-1, 2) * 16.0 + 8
ANCHORS_32_PX = np.hstack([_CENTERS - 16, _CENTERS + 16])


def make_box_labels(boxes):
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    return BoxLabels(boxes, np.empty((0, 4)), ImageSize(320, 160), has_box_annotations=True)


def make_point_crop(points, ignore_boxes=()):
    """Return a 64x64 crop of an image whose short side is 400 px."""
    points, image = np.reshape(points, (-1, 2)).astype(float), np.zeros((64, 64, 3), np.uint8)
    ignore_boxes = np.reshape(ignore_boxes, (-1, 4))
    return Crop(image, points, np.ones(len(points)), ignore_boxes, source_short_side=400)


def build_mpsn(backbone="resnet18", **settings):
    torch.manual_seed(0)
    return build_network(NetworkRecipe(architecture="mpsn", backbone=backbone, **settings)).eval()


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def export_with_recipe(network, recipe):
    card = create_model_card(recipe).with_updates({"recipe": {"network": recipe.model_dump()}})
    return export_model(network, card)


@torch.no_grad()
def run_with_calibrated_batch_norm(network, *images):
    """Update the running statistics first: the initial ones make the outputs nearly constant."""
    tensors = [torch.tensor(batch) for batch in images]
    for _ in range(3):
        ExportWrapper(network)(*tensors)
    return ExportWrapper(network).eval()(*tensors)
