"""The interface between `Predictor` and a decoder."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Generic, TypeVar, cast

from headcount.core.array_types import BoolArray, FloatMap, ImageArray, ImageSize
from headcount.core.detections import Detections
from headcount.inference.batching import InferenceTask
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput, StreamState, preprocess_image
from headcount.inference.pyramid import LevelCallback
from headcount.model_card import ModelCard

ConfigT = TypeVar("ConfigT")
CandidatesT = TypeVar("CandidatesT", bound=Candidates)

_EDGE_INSET = 0.01  # keeps a point inside the image after rounding to two decimals


class Decoder(ABC, Generic[ConfigT, CandidatesT]):
    """The model-specific part of each stage. Per-camera state belongs in `StreamState`."""

    def __init__(self, card: ModelCard) -> None:
        self.card, self.config = card, cast(ConfigT, card.decoder)

    def preprocess(self, image: ImageArray, state: StreamState, time: float | None) -> ModelInput:
        return preprocess_image(image, self.card)

    @abstractmethod
    def infer(self, model_input: ModelInput, on_level: LevelCallback) -> InferenceTask[CandidatesT]:
        """Request the network calls of one image, and reduce their outputs to candidates."""

    def merge_candidates(self, candidates: CandidatesT, state: StreamState) -> Candidates:
        """Complete the result of `infer` with what `state` holds of earlier frames."""
        return candidates

    @abstractmethod
    def select(self, candidates: CandidatesT) -> ImagePrediction:
        """Apply the thresholds. Calibration calls this once per image and trial configuration."""

    def segment_likelihood(self, likelihood: FloatMap) -> BoolArray | None:
        return None


def sort_and_clip_points(detections: Detections, image_size: ImageSize) -> Detections:
    """Sort by descending score, and clip the points and boxes that lie in padding to the image."""
    detections = detections.sort_by_score()
    upper_bounds = [side - _EDGE_INSET for side in image_size]
    boxes = None if detections.boxes is None else detections.boxes.clip(0, image_size.xyxy)
    return replace(detections, points=detections.points.clip(0, upper_bounds), boxes=boxes)
