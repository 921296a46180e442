"""The model card: the metadata in a model file that says how to run and decode it."""

from headcount.model_card.decoder_configs import (
    MAX_SCALE_FACTOR,
    BoxDecoderConfig,
    DensityDecoderConfig,
    MultitaskFrameDecoderConfig,
    MultitaskImageDecoderConfig,
    ObjectScaleConfig,
    PersistenceDecoderConfig,
    ThresholdDecoderConfig,
)
from headcount.model_card.input_configs import (
    PADDING_VALUE,
    UNLIMITED,
    FisheyeConfig,
    MotionInput,
    ResizeConfig,
    TilingConfig,
)
from headcount.model_card.metadata import (
    BLANK_CHECKSUM,
    CARD_KEY,
    CHECKSUM_KEY,
    INT8_GRAPH_KEY,
    compute_checksum,
    read_card,
    read_metadata,
)
from headcount.model_card.migrations import migrate_card
from headcount.model_card.schema import CountIntervalConfig, ModelCard, TrainingSet

__all__ = [
    "BLANK_CHECKSUM",
    "CARD_KEY",
    "CHECKSUM_KEY",
    "INT8_GRAPH_KEY",
    "MAX_SCALE_FACTOR",
    "PADDING_VALUE",
    "UNLIMITED",
    "BoxDecoderConfig",
    "CountIntervalConfig",
    "DensityDecoderConfig",
    "FisheyeConfig",
    "ModelCard",
    "MotionInput",
    "MultitaskFrameDecoderConfig",
    "MultitaskImageDecoderConfig",
    "ObjectScaleConfig",
    "PersistenceDecoderConfig",
    "ResizeConfig",
    "ThresholdDecoderConfig",
    "TilingConfig",
    "TrainingSet",
    "compute_checksum",
    "migrate_card",
    "read_card",
    "read_metadata",
]
