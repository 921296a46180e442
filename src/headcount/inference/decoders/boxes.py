"""The decoder of head detectors: scored boxes, with motion input and change detection."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import ImageArray, ImageSize
from headcount.core.box_ops import compute_box_sizes
from headcount.core.detections import Detections
from headcount.inference.batching import InferenceTask
from headcount.inference.change_detection import RegionOfInterest
from headcount.inference.decoders.base import Decoder
from headcount.inference.decoders.modes import find_level_modes
from headcount.inference.motion import compute_motion_image
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput, StreamState, preprocess_frame
from headcount.inference.pyramid import LevelCallback, create_single_level
from headcount.inference.session import NetworkOutputs
from headcount.inference.tiling import convert_to_maps
from headcount.model_card import BoxDecoderConfig, MultitaskFrameDecoderConfig

ScoredBoxes = tuple[NDArray[np.floating], NDArray[np.floating]]  # (K,) and (K, 4)

CROWD_WARNING = "a crowd beyond this model, so the count may be far too low; use the model `photo`"


@dataclass(frozen=True, eq=False)
class RegionOutput(Candidates):
    """The boxes of the inferred region before NMS, in pixels of the resized frame."""

    region: RegionOfInterest | None
    resized_size: ImageSize


class BoxDecoder(Decoder[BoxDecoderConfig, RegionOutput]):
    def preprocess(self, image: ImageArray, state: StreamState, time: float | None) -> ModelInput:
        # DETR attends to the whole frame, and has no NMS to merge a region with cached boxes.
        has_nms = self.config.nms_iou_threshold < 1
        return preprocess_frame(image, self.card, state, time if has_nms else None)

    def infer(
        self, model_input: ModelInput, on_level: LevelCallback
    ) -> InferenceTask[RegionOutput]:
        card, region, detections = self.card, model_input.region, Detections.empty()
        if region:
            rows, columns = window = region.input_window
            crop, previous_crop = model_input.image[window], model_input.previous_image[window]
            motion = compute_motion_image(
                card.motion, crop, previous_crop, card.flow_levels_per_pixel
            )
            outputs = yield {"image": crop, "motion": motion}
            detections = self._extract_boxes(outputs, (columns.start, rows.start))
        return RegionOutput(detections, model_input.original_size, region, model_input.resized_size)

    def merge_candidates(self, candidates: RegionOutput, state: StreamState) -> Candidates:
        if candidates.region:
            state.cached_detections = candidates.region.merge_detections(
                state.cached_detections, candidates.detections
            )
        sizes = candidates.resized_size, candidates.image_size
        return postprocess_boxes(state.cached_detections, self.config, *sizes)

    def select(self, candidates: Candidates) -> ImagePrediction:
        config, detections = self.config, candidates.detections
        threshold = config.compute_threshold(detections.scores)
        is_selected = detections.scores >= threshold
        rejected_boxes = detections[~is_selected]
        is_crowd = (
            rejected_boxes.scores > config.warning_min_score
        ).sum() > config.max_rejected_count
        return ImagePrediction(
            detections[is_selected],
            candidates,
            self.card.count_interval,
            warning=CROWD_WARNING if is_crowd else None,
            low_confidence=rejected_boxes[
                rejected_boxes.scores / threshold >= config.low_confidence_ratio
            ],
        )

    def decode_outputs(
        self,
        scores: NDArray[np.float32],
        boxes: NDArray[np.float32],
        resized_size: ImageSize,
        original_size: ImageSize,
    ) -> ImagePrediction:
        """Decode the outputs of a network that the caller ran on a whole frame."""
        detections = self._extract_boxes({"scores": scores, "boxes": boxes}, (0, 0))
        return self.select(postprocess_boxes(detections, self.config, resized_size, original_size))

    def _extract_boxes(self, outputs: NetworkOutputs, offset: tuple[int, int]) -> Detections:
        scores, boxes = self._find_candidates(outputs)
        shifted_boxes = boxes.astype(np.float64) + np.array([*offset, *offset])
        return Detections.from_boxes(shifted_boxes, scores.astype(np.float64))

    def _find_candidates(self, outputs: NetworkOutputs) -> ScoredBoxes:
        is_candidate = outputs["scores"] >= self.config.min_score
        return outputs["scores"][is_candidate], outputs["boxes"][is_candidate]


class MultitaskFrameDecoder(BoxDecoder):
    config: MultitaskFrameDecoderConfig

    def _find_candidates(self, outputs: NetworkOutputs) -> ScoredBoxes:
        level = create_single_level(1.0, convert_to_maps(outputs))
        modes = find_level_modes(level, self.card.tiling, self.config)
        return modes.scores, modes.get_boxes()


def postprocess_boxes(
    detections: Detections,
    config: BoxDecoderConfig,
    resized_size: ImageSize,
    original_size: ImageSize,
) -> Candidates:
    """Scale boxes to the original image, drop degenerate ones, and apply NMS."""
    detections = detections.sort_by_score()[: config.max_candidates]
    scale_factors = np.divide(original_size.xyxy, resized_size.xyxy)
    boxes = (detections.get_boxes() * scale_factors).clip(0, original_size.xyxy)
    is_valid = (compute_box_sizes(boxes) >= config.min_box_size).all(axis=1)
    boxes, scores = boxes[is_valid], detections.scores[is_valid]
    boxes_xywh = np.hstack([boxes[:, :2], compute_box_sizes(boxes)]).tolist()
    kept_indices = list(cv2.dnn.NMSBoxes(boxes_xywh, scores.tolist(), 0, config.nms_iou_threshold))
    return Candidates(
        Detections.from_boxes(boxes[kept_indices], scores[kept_indices]), original_size
    )
