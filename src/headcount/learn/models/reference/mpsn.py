"""MPSN's network (Fig. 2): two streams with separate weights, SFA, DFA and an anchor detector."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn

from headcount.errors import UsageError
from headcount.learn.models.layers import (
    build_cell_grid,
    convert_to_xyxy,
    disable_strided_depthwise_autocast,
    fuse_deep_features,
    initialize_normal,
    normalize_imagenet,
)
from headcount.learn.models.reference.raft import RaftFlow
from headcount.learn.recipe import NetworkRecipe

STRIDE = 16
# Per backbone, the channel counts of its features and of the detector's first hidden layer.
_CHANNELS = {"vgg16": (512, 512), "mobilenetv2_100": (96, 256), "resnet18": (256, 256)}
_MAX_LOG_SCALE = 6


class TwoStreamBackbone(nn.Module):
    """The frame and motion streams that MPSN puts in front of a detector."""

    input_names = ("image", "motion")

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__()
        backbone_name = recipe.backbone.partition(".")[0]
        if backbone_name not in _CHANNELS:
            raise UsageError(
                f"network.backbone must be one of {', '.join(_CHANNELS)} for the "
                f"{recipe.architecture} network, got {recipe.backbone!r}"
            )
        self.use_sfa, self.dfa_mode = recipe.sfa, recipe.dfa
        self.channels = _CHANNELS[backbone_name]
        self.flow = RaftFlow(pretrained) if recipe.motion == "raft" else None
        self.frame_stream = _Stream(recipe.backbone, pretrained)
        has_motion = recipe.motion != "none"
        self.motion_stream = _Stream(recipe.backbone, pretrained) if has_motion else None

    def extract_features(self, images: Tensor, motion_images: Tensor) -> Tensor:
        """Return the paper's h_agg, (N, channels[0], H/16, W/16)."""
        frame_features = self.frame_stream.front_layers(normalize_imagenet(images))
        if self.motion_stream is None:
            return self.frame_stream.back_layers(frame_features)
        motion_input = self.flow(images, motion_images) if self.flow else motion_images
        motion_features = self.motion_stream.front_layers(normalize_imagenet(motion_input))
        if self.use_sfa:  # shallow feature aggregation, Eq. 4
            frame_features = frame_features + motion_features
        return fuse_deep_features(
            self.frame_stream.back_layers(frame_features),
            self.motion_stream.back_layers(motion_features),
            self.dfa_mode,
        )


class MPSN(TwoStreamBackbone):
    """Maps frames and their motion images to two outputs with one row per anchor.

    class logits: (N, H/16, W/16, A, 2) for background and head.
    offsets:      (N, H/16, W/16, A, 4) as in Eq. 7.
    """

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        self.anchor_sizes = recipe.anchors
        channels = (*self.channels, 128, 64)[: recipe.hidden_layers + 1]
        self.detector = nn.Sequential()
        for in_channels, out_channels in pairwise(channels):
            self.detector += nn.Sequential(nn.Conv2d(in_channels, out_channels, 3, 1, 1), nn.ReLU())
        self.class_head = nn.Conv2d(channels[-1], 2 * len(self.anchor_sizes), 1)
        self.offset_head = nn.Conv2d(channels[-1], 4 * len(self.anchor_sizes), 1)
        initialize_normal(self.detector, self.class_head, self.offset_head)
        # The paper's N(0, 0.01^2) attenuates activations 2x to 4x per hidden layer, which
        # stalls SGD at the class prior.
        for conv in self.detector[::2]:
            nn.init.kaiming_normal_(conv.get_parameter("weight"), nonlinearity="relu")

    def forward(self, images: Tensor, motion_images: Tensor) -> list[Tensor]:
        features = self.detector(self.extract_features(images, motion_images))
        batch_size, _, height, width = features.shape
        return [
            head(features).float().permute(0, 2, 3, 1).reshape(batch_size, height, width, -1, size)
            for head, size in ((self.class_head, 2), (self.offset_head, 4))
        ]

    def decode_outputs(self, outputs: list[Tensor]) -> dict[str, Tensor]:
        """Return scores (N, K) and boxes (N, K, 4)."""
        class_logits, offsets = outputs
        anchor_centers, anchor_sizes = build_anchor_grid(
            offsets.shape[1], offsets.shape[2], self.anchor_sizes, offsets.device
        )
        centers = anchor_centers + offsets[..., :2] * anchor_sizes
        sizes = offsets[..., 2:].clamp(max=_MAX_LOG_SCALE).exp() * anchor_sizes
        return {
            "scores": class_logits.softmax(dim=4)[..., 1].flatten(1),
            "boxes": convert_to_xyxy(centers, sizes, dim=4).flatten(1, 3),
        }

    def compute_cam(self, outputs: list[Tensor]) -> Tensor:
        """Return the class activation map (N, H/16, W/16): the mean logit margin of the anchors."""
        class_logits = outputs[0]
        return (class_logits[..., 1] - class_logits[..., 0]).mean(dim=3)


def build_anchor_grid(
    row_count: int, column_count: int, sizes: Sequence[int], device: torch.device | None = None
) -> tuple[Tensor, Tensor]:
    """Return the anchor centers (h, w, 1, 2) and sizes (A, 1) in pixels."""
    centers = STRIDE * build_cell_grid(row_count, column_count, device)[:, :, None]
    return centers, torch.tensor(sizes, device=device)[:, None].float()


class _Stream(nn.Module):
    """A backbone split as in Table 6: front layers to stride 4, back layers to stride 16."""

    def __init__(self, backbone_name: str, pretrained: bool) -> None:
        super().__init__()
        model: Any = timm.create_model(backbone_name, pretrained=pretrained)
        if backbone_name.startswith("vgg"):
            front_layers, back_layers = model.features[:10], model.features[10:30]
        elif backbone_name.startswith("resnet"):
            front_layers = [model.conv1, model.bn1, model.act1, model.maxpool, model.layer1]
            back_layers = [model.layer2, model.layer3]
        else:
            front_layers = [model.conv_stem, model.bn1, *model.blocks[:2]]
            back_layers = model.blocks[2:5]
        self.front_layers = nn.Sequential(*front_layers)
        self.back_layers = nn.Sequential(*back_layers)
        disable_strided_depthwise_autocast(self)
