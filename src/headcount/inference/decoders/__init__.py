"""Decoders, which turn network outputs into detections: one module per `decoder.method`."""

from typing import Any

from headcount.inference.decoders.base import Decoder
from headcount.inference.decoders.boxes import BoxDecoder, MultitaskFrameDecoder
from headcount.inference.decoders.density import DensityDecoder
from headcount.inference.decoders.persistence import PersistenceDecoder
from headcount.inference.decoders.threshold import ThresholdDecoder
from headcount.model_card import ModelCard

_DECODERS: dict[str, type[Decoder[Any, Any]]] = {
    "boxes": BoxDecoder,
    "density": DensityDecoder,
    "multitask-frame": MultitaskFrameDecoder,
    "multitask-image": PersistenceDecoder,
    "persistence": PersistenceDecoder,
    "threshold": ThresholdDecoder,
}


def create_decoder(card: ModelCard) -> Decoder[Any, Any]:
    return _DECODERS[card.decoder.method](card)
