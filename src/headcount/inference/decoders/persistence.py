"""The default photo decoder: modes ranked by persistence, over an image pyramid."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import BoolArray
from headcount.core.detections import Detections
from headcount.inference.batching import InferenceTask
from headcount.inference.decoders.base import Decoder, sort_and_clip_points
from headcount.inference.decoders.body_suppression import BodySuppressor
from headcount.inference.decoders.modes import find_level_modes
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput
from headcount.inference.pyramid import (
    LevelCallback,
    PyramidLevel,
    compute_local_count,
    infer_at_object_scale,
    infer_pyramid,
)
from headcount.model_card import PersistenceDecoderConfig

TINY_HEADS_WARNING = "many heads are too small to tell apart, so the count may be far too low"


@dataclass(frozen=True, eq=False)
class ModeCandidates(Candidates):
    """K modes, with the M density cells that were assigned to any level."""

    mode_local_count: NDArray[np.float32]  # (K,)
    cell_density: NDArray[np.float32]  # (M,)
    cell_local_count: NDArray[np.float32]  # (M,)
    is_tiny_cell: BoolArray  # (M,), whether its heads are under `tiny_head_size`


class PersistenceDecoder(Decoder[PersistenceDecoderConfig, ModeCandidates]):
    def infer(
        self, model_input: ModelInput, on_level: LevelCallback
    ) -> InferenceTask[ModeCandidates]:
        config, tiling, image = self.config, self.card.tiling, model_input.image
        suppressor = BodySuppressor(config.body_suppression, tiling.density_stride)
        resize_factors = np.divide(model_input.resized_size, model_input.original_size)
        level_modes, level_arrays = [], []

        def decode_level(level: PyramidLevel) -> None:
            mask = suppressor.exclude_bodies(level)
            if not mask.any():
                return
            level = replace(level, assignment_mask=mask)
            on_level(level)
            local_count = compute_local_count(level.density, config.local_count_sigma)
            modes = find_level_modes(level, tiling, config)
            x, y = (modes.points // tiling.density_stride).astype(int).T
            modes, mode_local_count = modes[mask[y, x]], local_count[y, x][mask[y, x]]
            suppressor.add_heads(level, modes)
            scale_factors = level.scale_factor * resize_factors
            boxes = None if modes.boxes is None else modes.boxes / np.tile(scale_factors, 2)
            level_modes.append(replace(modes, points=modes.points / scale_factors, boxes=boxes))
            is_tiny = level.head_size[mask] < config.tiny_head_size
            level_arrays.append((mode_local_count, level.density[mask], local_count[mask], is_tiny))

        if config.object_scale:
            task = infer_at_object_scale(image, tiling, config.object_scale, config.pyramid)
            decode_level((yield from task))
        else:
            yield from infer_pyramid(image, tiling, config.pyramid, decode_level)
        arrays = map(np.concatenate, zip(*level_arrays, strict=True))
        modes = Detections.concatenate(level_modes)
        return ModeCandidates(modes, model_input.original_size, *arrays)

    def select(self, candidates: ModeCandidates) -> ImagePrediction:
        """Select the modes over the threshold, and in crowds the next best up to the density sum.

        In a crowd, occlusion lowers the scores but the density stays accurate. Elsewhere the
        density is mostly noise, which would add up to false positives in any large empty image.
        """
        config, scores = self.config, candidates.detections.scores
        is_crowd_cell = candidates.cell_local_count > config.min_local_count
        crowd_count = candidates.cell_density.sum(where=is_crowd_cell, dtype=np.float64)
        crowd_indices = np.flatnonzero(candidates.mode_local_count > config.min_local_count)
        crowd_indices = crowd_indices[np.argsort(-scores[crowd_indices], kind="stable")]
        is_selected = scores >= config.compute_threshold(scores)
        if config.complete_from_density:
            is_selected[crowd_indices[: max(round(crowd_count), 0)]] = True
        is_tiny = is_crowd_cell & candidates.is_tiny_cell
        tiny_count = candidates.cell_density.sum(where=is_tiny, dtype=np.float64)
        tiny_limit = max(config.max_tiny_count, config.max_tiny_fraction * crowd_count)
        return ImagePrediction(
            sort_and_clip_points(candidates.detections[is_selected], candidates.image_size),
            candidates,
            self.card.count_interval,
            warning=TINY_HEADS_WARNING if tiny_count > tiny_limit else None,
        )
