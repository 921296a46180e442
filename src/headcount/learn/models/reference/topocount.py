"""TopoCount's network (Fig. 5): a VGG-16 U-Net without its first skip connection."""

from itertools import pairwise

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import TilingConfig

_ENCODER_DEPTHS = (2, 2, 3, 3, 3)  # VGG-16's convolutions per stage
_INPUT_PADDING = 126  # compensates for all the unpadded convolutions


class TopoCountUNet(nn.Module):
    """Maps images whose sides are multiples of 16 to `likelihood` logits (N, 1, H, W).

    As published, only the first convolution is padded. `network.same_padding` pads every
    convolution instead, which has the same parameters and is much faster on small images.
    """

    input_names = ("image",)
    tiling = TilingConfig(size_multiple=16, likelihood_stride=1, tile_size=1024, tile_margin=128)

    def __init__(self, recipe: NetworkRecipe, pretrained: bool, base_channels: int = 64) -> None:
        super().__init__()
        self.same_padding = recipe.same_padding
        channels = [base_channels * factor for factor in (1, 2, 4, 8, 8)]
        self.encoder = nn.ModuleList(
            map(self._build_stage, (3, *channels), channels, _ENCODER_DEPTHS)
        )
        self.upsample_convs = nn.ModuleList(
            nn.ConvTranspose2d(in_channels, out_channels, 2, stride=2)
            for in_channels, out_channels in pairwise(reversed(channels))
        )
        self.decoder = nn.ModuleList(
            self._build_stage(2 * channels[level] if level else base_channels, channels[level], 2)
            for level in (3, 2, 1, 0)
        )
        self.output_conv = nn.Conv2d(base_channels, 1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        # With a fan-out of 1, Kaiming initialization saturates the sigmoid and stalls Dice.
        nn.init.normal_(self.output_conv.weight, std=1e-3)
        if pretrained:
            vgg = timm.create_model("vgg16.tv_in1k", pretrained=True).get_submodule("features")
            weights = zip(self.encoder.state_dict(), vgg.state_dict().values(), strict=True)
            self.encoder.load_state_dict(dict(weights))

    def _build_stage(self, in_channels: int, out_channels: int, depth: int) -> nn.Sequential:
        layers: list[nn.Module] = []
        for _ in range(depth):
            padding = 1 if self.same_padding else _INPUT_PADDING if in_channels == 3 else 0
            layers += [nn.Conv2d(in_channels, out_channels, 3, 1, padding), nn.ReLU(inplace=True)]
            in_channels = out_channels
        return nn.Sequential(*layers)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        x, skip_features = self.encoder[0](images), []
        for stage in self.encoder[1:]:
            x = stage(F.max_pool2d(x, 2))
            skip_features.append(x)
        skip_features.pop()
        for upsample, stage in zip(self.upsample_convs, self.decoder, strict=True):
            x = upsample(x)
            if skip_features:
                x = torch.cat([_crop_center(skip_features.pop(), x), x], dim=1)
            x = stage(x)
        return {"likelihood": _crop_center(self.output_conv(x), images).float()}

    def decode_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"likelihood": outputs["likelihood"].sigmoid()}


def _crop_center(features: Tensor, reference: Tensor) -> Tensor:
    """Crop `features` to the spatial size of `reference`."""
    height, width = reference.shape[2], reference.shape[3]
    top, left = (features.shape[2] - height) // 2, (features.shape[3] - width) // 2
    return features[:, :, top : top + height, left : left + width]
