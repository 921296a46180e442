"""Card sections that define how network outputs become detections: one class per decoder.

Lengths are in pixels unless a comment gives another unit. A local count is the density summed
under a Gaussian whose peak is 1.
"""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from headcount.core.array_types import Scores
from headcount.model_card.base import CardSection

MAX_SCALE_FACTOR = 3


class BaseDecoderConfig(CardSection):
    has_boxes: ClassVar[bool] = False
    has_maps: ClassVar[bool] = True  # a likelihood that `count --maps` can render
    is_multiscale: ClassVar[bool] = False  # chooses scale factors from the image content

    @abstractmethod
    def with_threshold(self, threshold: float) -> Self:
        """Return a copy under which every reported head has a score of at least `threshold`."""


class ThresholdDecoderConfig(BaseDecoderConfig):
    """TopoCount's double threshold: one point per connected component."""

    method: Literal["threshold"] = "threshold"
    high_threshold: PositiveFloat = 0.5
    low_threshold: PositiveFloat = 0.4

    def with_threshold(self, threshold: float) -> Self:
        low_threshold = min(self.low_threshold, threshold)
        return self.with_updates({"high_threshold": threshold, "low_threshold": low_threshold})


class ModeDecoderConfig(BaseDecoderConfig):
    """Settings for finding the modes of a likelihood. Lengths are in likelihood cells."""

    smoothing_sigma: PositiveFloat = 0.5
    min_score: PositiveFloat = 0.03  # minimum persistence of a candidate
    window_size: PositiveInt = 1024  # bounds the memory of the persistence kernel
    window_margin: NonNegativeInt = 32


class DensityDecoderConfig(ModeDecoderConfig):
    """The count is the density's sum. With a likelihood, the points are that many top modes."""

    method: Literal["density"] = "density"
    min_score: PositiveFloat = 1e-4

    def with_threshold(self, threshold: float) -> Self:
        return self.with_updates({"min_score": threshold})


class PyramidConfig(CardSection):
    """Which pyramid level counts each region of an image."""

    large_head_size: PositiveFloat = 24  # a downscaled level counts the heads wider than this
    small_head_size: PositiveFloat = 14  # groups of narrower heads are counted upscaled
    local_count_sigma: PositiveFloat = 2.5  # in density cells
    min_head_count: PositiveFloat = 0.15  # local count for a downscaled level to take a region
    min_group_count: PositiveFloat = 2.0  # local count for a region to be upscaled
    min_long_side: PositiveInt = 192  # of the coarsest level
    min_short_side: PositiveInt = 16
    octave_step: PositiveInt = 1  # downscaled levels are this many halvings apart
    # An image whose long side exceeds `blur_min_long_side` is halved while, in every block, the
    # finest octave has at most `blur_detail_ratio` of the next octave's detail.
    blur_min_long_side: PositiveInt = 1280
    blur_block_size: PositiveInt = 64
    blur_detail_ratio: PositiveFloat = 0.6


class BodySuppressionConfig(CardSection):
    """Which regions below a large head are excluded from much finer pyramid levels."""

    body_box: tuple[float, float, float, float] = (-1, 0.8, 1, 6)  # head widths from its center
    min_head_score: PositiveFloat = 0.6
    min_scale_ratio: PositiveFloat = 8  # of the excluded level to the level that found the head


class ObjectScaleConfig(CardSection):
    """One scale factor per image, for a model that was fitted to custom objects."""

    scale_factor: PositiveFloat  # for images like the training images
    object_width: PositiveFloat  # at `scale_factor`
    tolerance_ratio: PositiveFloat = 1.6  # width estimates are noisy; smaller errors are ignored
    max_scale_factor: PositiveFloat = MAX_SCALE_FACTOR
    max_upscaled_pixels: PositiveFloat = 200e6
    max_passes: PositiveInt = 3
    convergence_ratio: PositiveFloat = 1.25  # a smaller change of scale ends the search
    min_object_count: PositiveFloat = 3.0  # for a width estimate to be used
    area_interpolation_below: PositiveFloat = 0.75

    def compute_scale_factor(self, object_width: float) -> float:
        """Return the scale factor for an image whose objects are `object_width` wide."""
        estimate = min(self.object_width / object_width, self.max_scale_factor)
        is_close = 1 / self.tolerance_ratio < estimate / self.scale_factor < self.tolerance_ratio
        return self.scale_factor if is_close else estimate


class PersistenceDecoderConfig(ModeDecoderConfig):
    """Modes ranked by persistence over an image pyramid, completed by the density in crowds."""

    is_multiscale = True

    method: Literal["persistence"] = "persistence"
    dense_threshold: PositiveFloat = 0.18  # among many heads
    sparse_threshold: PositiveFloat | None = None  # with no other head; None is `dense_threshold`
    transition_count: PositiveFloat = 3  # confident heads at which the threshold is halfway
    min_local_count: PositiveFloat = 2  # above this, the density decides a region's count
    complete_from_density: bool = True  # False leaves crowds to the thresholds too
    local_count_sigma: PositiveFloat = 4.0  # in density cells
    # Warn if the count of heads under `tiny_head_size`, in pixels of their level, exceeds both
    # `max_tiny_fraction` of the crowd and `max_tiny_count`.
    tiny_head_size: PositiveFloat = 6
    max_tiny_fraction: PositiveFloat = 0.3  # beyond this, validation counts fell by a third
    max_tiny_count: PositiveFloat = 10
    pyramid: PyramidConfig = PyramidConfig()
    body_suppression: BodySuppressionConfig = BodySuppressionConfig()
    object_scale: ObjectScaleConfig | None = None  # replaces the pyramid

    def with_threshold(self, threshold: float) -> Self:
        updates = _create_threshold_updates(threshold, self.min_score)
        return self.with_updates({**updates, "complete_from_density": False})

    def compute_threshold(self, scores: Scores) -> float:
        sparse_threshold = self.sparse_threshold or self.dense_threshold
        crowding = (scores >= sparse_threshold).sum() / self.transition_count
        return interpolate_threshold(sparse_threshold, self.dense_threshold, crowding)


class BoxDecoderConfig(BaseDecoderConfig):
    """Scored boxes with non-maximum suppression (NMS)."""

    has_boxes = True
    has_maps = False

    method: Literal["boxes"] = "boxes"
    dense_threshold: PositiveFloat = 0.4  # among many heads
    sparse_threshold: PositiveFloat = 0.4  # with no other head
    transition_count: PositiveFloat = 10  # confident heads at which the threshold is halfway
    confident_margin: PositiveFloat = 0.25  # over `dense_threshold`, for a fully confident head
    min_score: PositiveFloat = 0.03  # of a candidate
    max_candidates: PositiveInt = 12_000  # before NMS
    nms_iou_threshold: PositiveFloat = 0.4  # 1 disables NMS, and change detection with it
    min_box_size: PositiveFloat = 2  # in the original image
    low_confidence_ratio: PositiveFloat = 0.6  # of the threshold; such boxes only extend tracks
    # The warning needs more than `max_rejected_count` rejected boxes over `warning_min_score`.
    # Validation rooms had at most 88, and most undercounted crowds over 180.
    warning_min_score: PositiveFloat = 0.1
    max_rejected_count: PositiveInt = 150

    def with_threshold(self, threshold: float) -> Self:
        return self.with_updates(_create_threshold_updates(threshold, self.min_score))

    def compute_threshold(self, scores: Scores) -> float:
        confidence = ((scores - self.dense_threshold) / self.confident_margin).clip(0, 1)
        crowding = float(confidence.sum()) / self.transition_count
        return interpolate_threshold(self.sparse_threshold, self.dense_threshold, crowding)


class MultitaskImageDecoderConfig(PersistenceDecoderConfig):
    """The persistence decoder for a network with a box map. Each mode reads its box from it."""

    has_boxes = True

    method: Literal["multitask-image"] = "multitask-image"  # type: ignore[assignment]
    local_count_sigma: PositiveFloat = 8.0
    pyramid: PyramidConfig = PyramidConfig(
        large_head_size=48, small_head_size=9, local_count_sigma=5, min_long_side=96, octave_step=2
    )


class MultitaskFrameDecoderConfig(BoxDecoderConfig, ModeDecoderConfig):
    """The box decoder for a network whose boxes are read at the modes of a likelihood."""

    method: Literal["multitask-frame"] = "multitask-frame"  # type: ignore[assignment]


def _create_threshold_updates(threshold: float, min_score: float) -> dict[str, float]:
    return {
        "dense_threshold": threshold,
        "sparse_threshold": threshold,
        "min_score": min(min_score, threshold),
    }


def interpolate_threshold(
    sparse_threshold: float, dense_threshold: float, crowding: float
) -> float:
    """Return a threshold that is `sparse_threshold` at `crowding` 0 and halfway at 1.

    A low-confidence detection is usually a head in a crowd, and a false positive in isolation.
    """
    return dense_threshold + (sparse_threshold - dense_threshold) / (1 + crowding**2)


DecoderConfig = (
    ThresholdDecoderConfig
    | DensityDecoderConfig
    | PersistenceDecoderConfig
    | BoxDecoderConfig
    | MultitaskImageDecoderConfig
    | MultitaskFrameDecoderConfig
)
