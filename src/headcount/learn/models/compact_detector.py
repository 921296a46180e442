"""The compact head detector: an FPN, a small motion stream and anchor-free heads."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.models.fpn import BackboneWithFPN
from headcount.learn.models.layers import (
    Float32Conv1x1,
    build_cell_grid,
    build_conv_bn_relu,
    convert_to_xyxy,
    fuse_deep_features,
)
from headcount.learn.models.reference.raft import RaftFlow
from headcount.learn.recipe import NetworkRecipe

STRIDES = (4, 8, 16)
_MOTION_CHANNELS = (16, 32, 48)
_HEAD_CHANNELS = (32, 64, 96)
_BASE_BOX_SIZE = 4  # in cells; the box size that an output of 0 decodes to
_MAX_LOG_SCALE = 4


class CompactDetector(BackboneWithFPN):
    """Maps frames and their motion images to one output (N, 5, h, w) per stride.

    The channels are the center logit, the center offset in cells, and the log box scale.
    """

    input_names = ("image", "motion")

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        self.use_sfa, self.dfa_mode = recipe.sfa, recipe.dfa
        self.flow = RaftFlow(pretrained) if recipe.motion == "raft" else None
        self.motion_stream = None if recipe.motion == "none" else _MotionStream(recipe)
        self.heads = nn.ModuleList(
            nn.Sequential(
                build_conv_bn_relu(in_channels, channels, 3 if stride == 4 else 1),
                Float32Conv1x1(channels, 5, initial_bias=0),
            )
            for in_channels, channels, stride in zip(
                recipe.widths, _HEAD_CHANNELS, STRIDES, strict=False
            )
        )
        for level_index in range(len(STRIDES)):
            nn.init.constant_(self.heads.get_parameter(f"{level_index}.1.bias")[:1], -4)
        self.train()

    def forward(self, images: Tensor, motion_images: Tensor) -> list[Tensor]:
        features = self.compute_lateral_features(images)
        if self.motion_stream is not None:
            motion_input = self.flow(images, motion_images) if self.flow else motion_images
            motion_features = self.motion_stream(motion_input)
            if self.use_sfa:
                features[1] = features[1] + motion_features[1]
                features[0] = features[0] + motion_features[0]
            # With alpha = 2 the gate is the identity for the zero-initialized motion stream.
            features[2] = fuse_deep_features(features[2], motion_features[2], self.dfa_mode, 2)
        levels = self.compute_pyramid(features)
        return [head(level) for head, level in zip(self.heads, levels, strict=True)]

    def decode_outputs(self, outputs: list[Tensor]) -> dict[str, Tensor]:
        """Return scores (N, K), which are 0 except at local maxima, and boxes (N, K, 4)."""
        scores, boxes = [], []
        for output, stride in zip(outputs, STRIDES, strict=True):
            logits = output[:, :1]
            is_peak = logits >= F.max_pool2d(logits, 3, stride=1, padding=1)
            scores.append((logits.sigmoid() * is_peak).flatten(1))
            boxes.append(decode_boxes(output, stride).flatten(2))
        return {"scores": torch.cat(scores, 1), "boxes": torch.cat(boxes, 2).transpose(1, 2)}

    def compute_cam(self, outputs: list[Tensor]) -> Tensor:
        """Return the class activation map (N, H/16, W/16): the maximum logit over all strides."""
        pooled_logits = [
            F.max_pool2d(output[:, :1], STRIDES[-1] // stride)
            for output, stride in zip(outputs, STRIDES, strict=True)
        ]
        return torch.cat(pooled_logits, dim=1).amax(dim=1)


def decode_boxes(output: Tensor, stride: int) -> Tensor:
    """Return each cell's box as x1, y1, x2, y2 in pixels, (N, 4, h, w)."""
    cell_centers = build_cell_grid(output.shape[2], output.shape[3], output.device).permute(2, 0, 1)
    sizes = output[:, 3:].clamp(max=_MAX_LOG_SCALE).exp() * (stride * _BASE_BOX_SIZE)
    return convert_to_xyxy((cell_centers + output[:, 1:3]) * stride, sizes, dim=1)


class _MotionStream(nn.Module):
    """Motion features at `STRIDES`, projected to the FPN's channel counts and initially 0."""

    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                build_conv_bn_relu(3, _MOTION_CHANNELS[0], 4, stride=4),
                build_conv_bn_relu(_MOTION_CHANNELS[0], _MOTION_CHANNELS[1], 3, stride=2),
                build_conv_bn_relu(_MOTION_CHANNELS[1], _MOTION_CHANNELS[2], 3, stride=2),
            ]
        )
        self.outputs = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 1)
            if recipe.sfa or in_channels == _MOTION_CHANNELS[-1]
            else nn.Identity()
            for in_channels, out_channels in zip(_MOTION_CHANNELS, recipe.widths, strict=False)
        )
        for parameter in self.outputs.parameters():
            nn.init.zeros_(parameter)

    def forward(self, motion_images: Tensor) -> list[Tensor]:
        x, features = motion_images, []
        for stage, projection in zip(self.stages, self.outputs, strict=True):
            x = stage(x)
            features.append(projection(x))
        return features
