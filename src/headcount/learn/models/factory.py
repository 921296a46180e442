"""Builds the network and the initial model card that a recipe describes."""

from collections.abc import Callable

import timm

from headcount.errors import TrainingError, UsageError
from headcount.learn.models.compact_counter import CompactCounter
from headcount.learn.models.compact_detector import CompactDetector
from headcount.learn.models.fpn import BackboneWithFPN
from headcount.learn.models.multitask import MultitaskNetwork
from headcount.learn.models.reference.bayesian import BayesianCounter
from headcount.learn.models.reference.can import CAN
from headcount.learn.models.reference.density import DensityCounter
from headcount.learn.models.reference.detr import TwoStreamDETR
from headcount.learn.models.reference.mpsn import MPSN
from headcount.learn.models.reference.topocount import TopoCountUNet
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import (
    UNLIMITED,
    BoxDecoderConfig,
    DensityDecoderConfig,
    ModelCard,
    MultitaskFrameDecoderConfig,
    MultitaskImageDecoderConfig,
    PersistenceDecoderConfig,
    ResizeConfig,
    ThresholdDecoderConfig,
    TilingConfig,
)

Network = (
    MultitaskNetwork
    | CompactCounter
    | TopoCountUNet
    | DensityCounter
    | CompactDetector
    | MPSN
    | TwoStreamDETR
)

_NETWORK_CLASSES: dict[str, Callable[[NetworkRecipe, bool], Network]] = {
    "multitask": MultitaskNetwork,
    "compact": CompactCounter,
    "unet": TopoCountUNet,
    "bayesian": BayesianCounter,
    "can": CAN,
    "detector": CompactDetector,
    "mpsn": MPSN,
    "detr": TwoStreamDETR,
}


def build_network(recipe: NetworkRecipe, pretrained: bool = False) -> Network:
    """With `pretrained`, download and cache the backbone's ImageNet weights from Hugging Face."""
    if not timm.is_model(recipe.backbone):
        raise UsageError(f"network.backbone must be a timm model name, got {recipe.backbone!r}")
    try:
        return _NETWORK_CLASSES[recipe.architecture](recipe, pretrained)
    except UsageError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise TrainingError(
            f"cannot build the {recipe.architecture} network ({error}); "
            "to train offline, pass an initial model with --init"
        ) from error


def freeze_slow_filters(network: Network) -> None:
    """Apply `BackboneWithFPN.freeze_slow_filters`; other architectures are left unchanged."""
    if isinstance(network, BackboneWithFPN):
        network.freeze_slow_filters()


def create_model_card(recipe: NetworkRecipe) -> ModelCard:
    """Return the card of an untrained network."""
    architecture = recipe.architecture
    if architecture in ("detector", "mpsn", "detr"):
        return _create_detector_card(recipe)
    if architecture == "multitask":
        return _create_multitask_card(recipe)
    if architecture == "compact":
        decoder = PersistenceDecoderConfig() if recipe.density else ThresholdDecoderConfig()
        return ModelCard(decoder=decoder, tiling=CompactCounter.tiling)
    resize = ResizeConfig(short_side_range=recipe.short_side or (1, UNLIMITED))
    if architecture == "unet":
        return ModelCard(
            decoder=ThresholdDecoderConfig(), tiling=TopoCountUNet.tiling, resize=resize
        )
    return ModelCard(decoder=DensityDecoderConfig(), tiling=DensityCounter.tiling, resize=resize)


def _create_multitask_card(recipe: NetworkRecipe) -> ModelCard:
    """A network with a motion stream is a video model, and one without is a photo model."""
    if recipe.motion == "none":
        return ModelCard(decoder=MultitaskImageDecoderConfig(), tiling=MultitaskNetwork.tiling)
    return ModelCard(
        decoder=MultitaskFrameDecoderConfig(),
        tiling=MultitaskNetwork.tiling,
        resize=ResizeConfig(short_side_range=recipe.short_side or (432, 720), max_long_side=2560),
        motion=recipe.motion,
    )


def _create_detector_card(recipe: NetworkRecipe) -> ModelCard:
    size_multiple, short_side_range, max_long_side, nms_iou_threshold = {
        "detector": (32, (432, 720), 2560, 0.4),
        "mpsn": (16, (600, 600), 1000, 0.3),
        "detr": (16, (600, 600), 1000, 1.0),  # DETR needs no NMS
    }[recipe.architecture]
    return ModelCard(
        decoder=BoxDecoderConfig(nms_iou_threshold=nms_iou_threshold),
        tiling=TilingConfig(size_multiple=size_multiple),
        resize=ResizeConfig(
            short_side_range=recipe.short_side or short_side_range, max_long_side=max_long_side
        ),
        motion=recipe.motion,
    )
