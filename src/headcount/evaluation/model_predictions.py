"""Adapters from an inference `Predictor` to the `SamplePredictor` that evaluation calls."""

from collections.abc import Callable, Sequence

from headcount.datasets import Sample
from headcount.evaluation.evaluator import Prediction, SamplePredictor
from headcount.inference.prediction import ImagePrediction
from headcount.inference.predictor import Predictor
from headcount.media.image.reader import read_image
from headcount.pipeline.prefetch import map_images


def predict_sample(
    predictor: Predictor, sample: Sample, use_motion: bool = True
) -> ImagePrediction:
    """Run `predictor` on the sample's image; with `use_motion`, on its previous frame as well."""
    card = predictor.card
    image = read_image(sample.require_image_path(), card.white_level)
    previous_path = sample.previous_image_path if use_motion and card.motion != "none" else None
    previous_image = read_image(previous_path, card.white_level) if previous_path else None
    return predictor.predict_image(image, previous_image)


def create_model_predictor(predictor: Predictor, use_motion: bool = True) -> SamplePredictor:
    return lambda sample: Prediction.from_image_prediction(
        predict_sample(predictor, sample, use_motion)
    )


def create_prefetching_predictor(
    samples: Sequence[Sample],
    predictor_factory: Callable[[int], Predictor],
    use_motion: bool = True,
    threads: int | None = None,
) -> SamplePredictor:
    """Predict on a thread pool. The caller must request exactly `samples`, in order."""
    results = map_images(
        samples,
        Sample.require_image_path,
        lambda predictor, sample: (sample, create_model_predictor(predictor, use_motion)(sample)),
        predictor_factory,
        threads,
    )

    def get_next_prediction(sample: Sample) -> Prediction:
        expected_sample, prediction = next(results)
        assert sample is expected_sample, f"expected {expected_sample.name}, got {sample.name}"
        return prediction

    return get_next_prediction
