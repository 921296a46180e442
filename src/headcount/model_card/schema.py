"""The schema of a model card. Older formats are converted to it by `migrate_card`."""

import math
from typing import Any, Final, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    computed_field,
    model_validator,
)

from headcount.core.array_types import Scores
from headcount.model_card.base import CardSection
from headcount.model_card.decoder_configs import DecoderConfig, ObjectScaleConfig
from headcount.model_card.input_configs import (
    FLOW_LEVELS_PER_PIXEL,
    ChangeDetectionConfig,
    FisheyeConfig,
    MotionInput,
    ResizeConfig,
    TilingConfig,
)

CARD_FORMAT: Final = 5


class CountIntervalConfig(CardSection):
    """The 90% interval is the count plus or minus `error_quantile` times its error scale."""

    error_quantile: NonNegativeFloat = 0
    count_exponent: PositiveFloat = 0.85
    low_confidence_weight: NonNegativeFloat = 0
    low_confidence_threshold: NonNegativeFloat = 0

    def compute_error_scale(self, count: float, low_confidence_count: int = 0) -> float:
        count_term = math.pow(count + 1, self.count_exponent)
        return count_term + self.low_confidence_weight * low_confidence_count

    def compute_count_interval(self, scores: Scores) -> tuple[int, int]:
        """Return the interval around the count of the detections that have `scores`."""
        count = len(scores)
        low_confidence_count = int((scores < self.low_confidence_threshold).sum())
        radius = round(self.error_quantile * self.compute_error_scale(count, low_confidence_count))
        return max(0, count - radius), count + radius


class TrainingSet(CardSection):
    name: str
    image_count: int
    credit: str
    terms: str


class ModelCard(CardSection):
    """Every setting that affects a model's results, with its provenance and scores."""

    format: Literal[5] = CARD_FORMAT
    description: str = ""
    white_level: PositiveInt | None = None  # of training images with more than 8 bits
    fisheye: FisheyeConfig | None = None  # None treats a fisheye image like any other
    resize: ResizeConfig = ResizeConfig()
    tiling: TilingConfig = TilingConfig()
    motion: MotionInput = "none"
    flow_levels_per_pixel: PositiveInt = FLOW_LEVELS_PER_PIXEL  # for the motion input "dis"
    change_detection: ChangeDetectionConfig | None = ChangeDetectionConfig()  # for box decoders
    decoder: DecoderConfig = Field(discriminator="method")
    count_interval: CountIntervalConfig = CountIntervalConfig()
    recipe: dict[str, Any] = Field(default={})
    # These three include the training of the model that this one was initialized from.
    trained_on: tuple[TrainingSet, ...] = ()
    steps: int = 0
    minutes: float = 0
    scores: dict[str, dict[str, float]] = Field(default={})  # metrics by dataset and split

    @computed_field  # type: ignore[prop-decorator]
    @property
    def task(self) -> Literal["points", "boxes"]:
        return "boxes" if self.has_boxes else "points"

    @property
    def has_boxes(self) -> bool:
        return self.decoder.has_boxes

    @property
    def object_scale(self) -> ObjectScaleConfig | None:
        return getattr(self.decoder, "object_scale", None)

    @model_validator(mode="before")
    @classmethod
    def _drop_computed_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """`task` is serialized for readers of the JSON, but the decoder determines it."""
        return {key: value for key, value in fields.items() if key != "task"}
