"""The one path from an image to detections, for counting, watching, scoring and validation."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from headcount.analytics.zones import Zones
from headcount.core.array_types import BoolArray, FloatMap, ImageArray, get_image_size
from headcount.core.results import People
from headcount.errors import UsageError
from headcount.inference.batching import InferenceTask, run_tasks
from headcount.inference.decoders import create_decoder
from headcount.inference.fisheye import FisheyeView
from headcount.inference.fisheye_circle import find_image_circle, measure_corner_level
from headcount.inference.prediction import Candidates, ImagePrediction
from headcount.inference.preprocessing import ModelInput, StreamState
from headcount.inference.pyramid import LevelCallback, PyramidLevel
from headcount.inference.session import Session
from headcount.model_card import ModelCard


def validate_threshold(threshold: float | None) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold <= 1):
        raise UsageError(f"threshold must be a number > 0 and <= 1, got {threshold!r}")


class Predictor:
    """A session, its card and the decoder that the card names. Stateless and thread-safe.

    For video, the caller owns one `StreamState` per camera, and calls `preprocess` and
    `postprocess` with it in frame order. `run_batch` may run in any thread and in any order.
    """

    def __init__(self, session: Session, card: ModelCard) -> None:
        self.session, self.card = session, card
        self._decoder = create_decoder(card)
        self.has_boxes, self.has_maps = card.has_boxes, card.decoder.has_maps
        self.has_points = self.has_boxes or "likelihood" in session.output_names

    def preprocess(
        self, image: ImageArray, state: StreamState | None = None, time: float | None = None
    ) -> ModelInput:
        """With a `state` and a `time` in seconds, unchanged regions may be skipped."""
        state = state or StreamState()
        if view := self._update_fisheye_view(image, state):
            image = view.dewarp(image)
        return replace(self._decoder.preprocess(image, state, time), fisheye_view=view)

    def run_batch(
        self, inputs: Sequence[ModelInput], on_level: LevelCallback | None = None
    ) -> list[Candidates]:
        """Run the network on all `inputs`. Images or tiles of equal shape share a session call.

        `on_level` receives each level's maps, which are too large to return.
        """
        return run_tasks(self.session, [self._infer(item, on_level) for item in inputs])

    def postprocess(self, output: Candidates, state: StreamState | None = None) -> ImagePrediction:
        """Turn one result of `run_batch` into a prediction."""
        candidates = self._decoder.merge_candidates(output, state or StreamState())
        return self.select(replace(candidates, fisheye_view=output.fisheye_view))

    def select(self, candidates: Candidates) -> ImagePrediction:
        """Apply the card's thresholds to the `candidates` of an earlier prediction."""
        prediction = self._decoder.select(candidates)
        if view := candidates.fisheye_view:
            detections = view.map_detections(prediction.detections)
            low_confidence = view.map_detections(prediction.low_confidence)
            return replace(prediction, detections=detections, low_confidence=low_confidence)
        return prediction

    def predict_image(
        self,
        image: ImageArray,
        previous_image: ImageArray | None = None,
        on_level: LevelCallback | None = None,
    ) -> ImagePrediction:
        """Run all three stages on one image. Only a model with motion uses `previous_image`."""
        state = StreamState()
        if previous_image is not None:
            self.preprocess(previous_image, state)
        (output,) = self.run_batch([self.preprocess(image, state)], on_level)
        return self.postprocess(output, state)

    def count_people(self, image: ImageArray, zones: Zones | None = None) -> People:
        self.require_points()
        return self.predict_image(image).to_people(zones)

    def segment_likelihood(self, likelihood: FloatMap) -> BoolArray | None:
        """Return the decoder's binary mask of `likelihood`, or None if it does not use one."""
        return self._decoder.segment_likelihood(likelihood)

    def with_card(self, card: ModelCard) -> "Predictor":
        """Return a predictor that shares this session and uses the settings of `card`."""
        return Predictor(self.session, card)

    def with_threshold(self, threshold: float | None) -> "Predictor":
        """Return a predictor with one minimum score. None keeps the card's own thresholds."""
        if threshold is None:
            return self
        validate_threshold(threshold)
        decoder = self.card.decoder.with_threshold(float(threshold))
        return self.with_card(self.card.with_updates({"decoder": decoder}))

    def require_points(self) -> None:
        if not self.has_points:
            raise UsageError(
                "this model outputs a density and no points. `headcount evaluate` scores it; to "
                "count with it, train the recipe bayesian-topocount or can-topocount"
            )

    def _update_fisheye_view(self, image: ImageArray, state: StreamState) -> FisheyeView | None:
        """A stream keeps its view while its corners are black, since dim frames hide the circle."""
        config, size, view = self.card.fisheye, get_image_size(image), state.fisheye_view
        if config is None:
            return None
        if (
            not view
            or view.image_size != size
            or measure_corner_level(image) > config.max_black_level
        ):
            circle = find_image_circle(image, config)
            state.fisheye_view = circle and FisheyeView(circle, size, config)
        return state.fisheye_view

    def _infer(
        self, model_input: ModelInput, on_level: LevelCallback | None
    ) -> InferenceTask[Candidates]:
        view = model_input.fisheye_view

        def report_level(level: PyramidLevel) -> None:
            if on_level:
                on_level(view.map_level(level, self.card.tiling) if view else level)

        candidates = yield from self._decoder.infer(model_input, report_level)
        return replace(candidates, fisheye_view=view)
