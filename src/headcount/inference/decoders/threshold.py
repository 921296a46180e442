"""TopoCount's published decoder: a double threshold on the likelihood, at one scale."""

import numpy as np

from headcount.core.array_types import BoolArray, FloatMap
from headcount.core.detections import Detections
from headcount.inference.batching import InferenceTask
from headcount.inference.decoders.base import Decoder, sort_and_clip_points
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput
from headcount.inference.pyramid import LevelCallback, create_single_level
from headcount.inference.tiling import infer_tiled
from headcount.model_card import ThresholdDecoderConfig
from headcount.topology.peaks import apply_double_threshold, find_blob_centroids


class ThresholdDecoder(Decoder[ThresholdDecoderConfig, Candidates]):
    def infer(self, model_input: ModelInput, on_level: LevelCallback) -> InferenceTask[Candidates]:
        maps = yield from infer_tiled(model_input.image, self.card.tiling)
        scale_xy = np.divide(model_input.resized_size, model_input.original_size)
        on_level(create_single_level(float(scale_xy.mean()), maps))
        likelihood = maps["likelihood"]
        points, scores = find_blob_centroids(likelihood, self.segment_likelihood(likelihood))
        points = points * self.card.tiling.likelihood_stride / scale_xy
        return Candidates(Detections(points, scores), model_input.original_size)

    def select(self, candidates: Candidates) -> ImagePrediction:
        detections = sort_and_clip_points(candidates.detections, candidates.image_size)
        return ImagePrediction(detections, candidates, self.card.count_interval)

    def segment_likelihood(self, likelihood: FloatMap) -> BoolArray:
        config = self.config
        return apply_double_threshold(likelihood, config.high_threshold, config.low_threshold)
