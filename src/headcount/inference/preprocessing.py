"""From an image to a model's input, and the state that links the frames of one stream."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cv2
import numpy as np

from headcount.core.array_types import ImageArray, ImageSize, get_image_size
from headcount.core.detections import Detections
from headcount.inference.change_detection import ChangeDetector, RegionOfInterest
from headcount.model_card import PADDING_VALUE, ModelCard, ResizeConfig

if TYPE_CHECKING:
    from headcount.inference.fisheye import FisheyeView


@dataclass(frozen=True, eq=False)
class ModelInput:
    """A preprocessed image. It holds no reference to stream state, so any thread may infer it."""

    image: ImageArray  # resized; also padded, if it comes from `preprocess_frame`
    previous_image: ImageArray  # `image` itself if there is no previous frame
    region: RegionOfInterest | None  # the part to infer; None if nothing changed
    resized_size: ImageSize  # without padding
    original_size: ImageSize
    fisheye_view: "FisheyeView | None" = None  # if set, all other fields describe its canvas


@dataclass(eq=False)
class StreamState:
    """All that a predictor keeps between the frames of one camera."""

    previous_image: ImageArray | None = None
    change_detector: ChangeDetector = field(default_factory=ChangeDetector)
    cached_detections: Detections = field(default_factory=Detections.empty)  # before NMS
    fisheye_view: "FisheyeView | None" = None


def resize_image(image: ImageArray, config: ResizeConfig) -> ImageArray:
    width, height = get_image_size(image)
    scale_factor = config.compute_scale_factor(width, height)
    if scale_factor == 1:
        return image
    size = (max(1, round(width * scale_factor)), max(1, round(height * scale_factor)))
    needs_antialiasing = scale_factor < config.area_interpolation_below
    interpolation = cv2.INTER_AREA if needs_antialiasing else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size, interpolation=interpolation), np.uint8)


def pad_to_multiple(image: ImageArray, multiple: int, value: int = PADDING_VALUE) -> ImageArray:
    """Pad the bottom and right edges. The result is always a copy."""
    bottom, right = (-side % multiple for side in image.shape[:2])
    color = (value, value, value)
    padded_image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=color)
    return np.asarray(padded_image, np.uint8)


def preprocess_image(image: ImageArray, card: ModelCard) -> ModelInput:
    """Resize `image` for tiled inference, which pads each tile itself."""
    resized_image = resize_image(image, card.resize)
    region = RegionOfInterest.full(resized_image.shape[:2])
    return ModelInput(
        resized_image, resized_image, region, get_image_size(resized_image), get_image_size(image)
    )


def preprocess_frame(
    frame: ImageArray, card: ModelCard, state: StreamState, time: float | None
) -> ModelInput:
    """Resize and pad `frame`, pair it with the previous frame in `state`, and update `state`.

    With a `time` in seconds, only the region that changed is marked for inference.
    """
    resized_image = resize_image(frame, card.resize)
    multiple = card.tiling.size_multiple
    padded_image = pad_to_multiple(resized_image, multiple, card.tiling.padding_value)
    previous_image, state.previous_image = state.previous_image, padded_image
    if previous_image is None or previous_image.shape != padded_image.shape:
        previous_image = padded_image
    region: RegionOfInterest | None = RegionOfInterest.full(padded_image.shape[:2])
    if time is not None and card.change_detection:
        region = state.change_detector.update(padded_image, time, card.change_detection, multiple)
    sizes = get_image_size(resized_image), get_image_size(frame)
    return ModelInput(padded_image, previous_image, region, *sizes)
