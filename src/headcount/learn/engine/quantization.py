"""Adding a calibrated INT8 graph to a model file."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from headcount.datasets import Sample
from headcount.inference.loading import create_predictor
from headcount.inference.predictor import Predictor
from headcount.inference.session import NetworkInputs, NetworkOutputs, Session
from headcount.learn.data.training_data import TrainingData
from headcount.learn.engine.validation import compute_selection_metric, validate_model
from headcount.learn.export import with_card, with_int8_graph
from headcount.learn.quantization.integer_graph import quantize_graph
from headcount.learn.recipe import NetworkRecipe
from headcount.media.image.reader import read_image
from headcount.model_card import read_card, read_metadata

logger = logging.getLogger(__name__)

MIN_CALIBRATION_IMAGES = 16  # fewer do not show the range of an activation
CALIBRATION_IMAGE_COUNT = 64
MAX_METRIC_LOSS = 0.005  # of `compute_selection_metric`
_CROP_SIDE = 512  # bounds memory, since calibration keeps every activation of an input
_SYNTHETIC_MOTION_PIXELS = 3


def is_quantizable(recipe: NetworkRecipe) -> bool:
    """The papers' networks stay in float32, as published. Other backbones are unmeasured."""
    is_compact = recipe.architecture in ("multitask", "compact", "detector")
    return is_compact and recipe.backbone.startswith("mobilenetv4_conv") and recipe.motion != "raft"


def add_int8_graph(content: bytes, samples: Sequence[Sample]) -> bytes:
    """Return the model file `content` with an INT8 graph, calibrated on the images of `samples`."""
    predictor = create_predictor(content, precision="float32")
    inputs = _generate_calibration_inputs(predictor, samples)
    return with_int8_graph(content, quantize_graph(content, inputs))


def quantize_if_accurate(content: bytes, recipe: NetworkRecipe, data: TrainingData) -> bytes:
    """Add an INT8 graph to the validated model `content`, unless it lowers the scores."""
    if not is_quantizable(recipe) or len(data.samples) < MIN_CALIBRATION_IMAGES:
        return content
    float_metric = compute_selection_metric(read_card(content, read_metadata(content)).scores)
    if float_metric <= 0:  # validation could not reveal a loss
        return content
    image_count = min(CALIBRATION_IMAGE_COUNT, int(np.count_nonzero(data.sampling_weights)))
    probabilities = data.sampling_weights / data.sampling_weights.sum()
    rng = np.random.default_rng(0)
    indices = rng.choice(len(data.samples), image_count, replace=False, p=probabilities)
    int8_content = add_int8_graph(content, [data.samples[index] for index in indices])
    card = validate_model(int8_content, data.validation_samples)
    if (loss := float_metric - compute_selection_metric(card.scores)) > MAX_METRIC_LOSS:
        logger.info("The model runs in float32: INT8 lowered its validation score by %.3f", loss)
        return content
    logger.info("The model runs in INT8 on a CPU")
    return with_card(int8_content, card)


@dataclass
class _RecordingSession:
    session: Session
    requests: list[NetworkInputs] = field(default_factory=list)

    @property
    def output_names(self) -> Sequence[str]:
        return self.session.output_names

    def run(self, inputs: NetworkInputs) -> NetworkOutputs:
        self.requests.append(inputs)
        return self.session.run(inputs)


def _generate_calibration_inputs(
    predictor: Predictor, samples: Sequence[Sample]
) -> Iterator[NetworkInputs]:
    """Yield a random crop of each input that the network receives, at every pyramid level."""
    card, rng = predictor.card, np.random.default_rng(0)
    for index, sample in enumerate(samples):
        image = previous_image = read_image(sample.require_image_path(), card.white_level)
        if sample.previous_image_path:
            previous_image = read_image(sample.previous_image_path, card.white_level)
        elif index % 2:  # on still images alone, the motion stream's ranges would be empty
            previous_image = np.roll(image, _SYNTHETIC_MOTION_PIXELS, axis=1)
        recorder = _RecordingSession(predictor.session)
        Predictor(recorder, card).predict_image(image, previous_image)
        for request in recorder.requests:
            _, height, width, _ = request["image"].shape
            top, left = (rng.integers(max(side - _CROP_SIDE, 0) + 1) for side in (height, width))
            window = np.s_[:, top : top + _CROP_SIDE, left : left + _CROP_SIDE]
            yield {name: np.ascontiguousarray(array[window]) for name, array in request.items()}
