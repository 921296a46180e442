"""The decoder of density counters: the density's sum is the count, and modes locate it."""

from dataclasses import dataclass, replace

import numpy as np

from headcount.core.detections import Detections
from headcount.inference.batching import InferenceTask
from headcount.inference.decoders.base import Decoder, sort_and_clip_points
from headcount.inference.decoders.modes import find_level_modes
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput
from headcount.inference.pyramid import LevelCallback, create_single_level
from headcount.inference.tiling import compute_cell_centers, infer_tiled
from headcount.model_card import DensityDecoderConfig


@dataclass(frozen=True, eq=False)
class DensityCandidates(Candidates):
    density_sum: float
    density_cells: Detections | None  # only from a network without a likelihood


class DensityDecoder(Decoder[DensityDecoderConfig, DensityCandidates]):
    def infer(
        self, model_input: ModelInput, on_level: LevelCallback
    ) -> InferenceTask[DensityCandidates]:
        tiling, image_size = self.card.tiling, model_input.original_size
        maps = yield from infer_tiled(model_input.image, tiling)
        scale_xy = np.divide(model_input.resized_size, image_size)
        density = maps["density"]
        density_sum = float(density.sum(dtype=np.float64))
        if "likelihood" not in maps:
            centers = compute_cell_centers(density.shape, tiling.density_stride) / scale_xy
            cells = Detections(centers, density.ravel().astype(np.float64))
            return DensityCandidates(cells[:0], image_size, density_sum, cells)
        level = create_single_level(float(scale_xy.mean()), maps)
        on_level(level)
        modes = find_level_modes(level, tiling, self.config)
        modes = replace(modes, points=modes.points / scale_xy)
        return DensityCandidates(modes, image_size, density_sum, None)

    def select(self, candidates: DensityCandidates) -> ImagePrediction:
        modes = sort_and_clip_points(candidates.detections, candidates.image_size)
        return ImagePrediction(
            modes[: max(round(candidates.density_sum), 0)],
            candidates,
            self.card.count_interval,
            density_cells=candidates.density_cells,
        )
