"""Predictions in NWPU-Crowd's text format: evaluating such a file, and writing a submission."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from headcount.core.filesystem import write_atomically
from headcount.datasets import Sample
from headcount.datasets.formats.nwpu_text import format_submission_line, read_submission
from headcount.errors import DatasetError, UsageError
from headcount.evaluation.bounds_check import describe_distant_points
from headcount.evaluation.evaluator import Prediction, SamplePredictor

logger = logging.getLogger(__name__)


def create_file_predictor(path: Path, samples: Sequence[Sample]) -> SamplePredictor:
    """Look up each sample by name, ignoring leading zeros.

    `1` does not match `IMG_1`, because published files number ShanghaiTech in other orders.
    """
    points_by_id = read_submission(path)
    points_by_unpadded_id = {name.lstrip("0"): points for name, points in points_by_id.items()}
    sample_ids = {sample.name.lstrip("0") for sample in _require_unique_names(samples)}
    unused_count = len(points_by_unpadded_id.keys() - sample_ids)
    if 0 < unused_count < len(points_by_unpadded_id):  # they may belong to another dataset
        logger.warning(
            "%s: %d of %d lines match no image of the split", path, unused_count, len(points_by_id)
        )

    def look_up_prediction(sample: Sample) -> Prediction:
        points = points_by_id.get(sample.name, points_by_unpadded_id.get(sample.name.lstrip("0")))
        if points is None:
            example = f"; its first ID is {next(iter(points_by_id))}" if points_by_id else ""
            raise DatasetError(f"{path} has no line with the ID {sample.name}{example}")
        if description := describe_distant_points(points, sample):
            raise DatasetError(f"{path}: {description}")
        return Prediction(points)

    return look_up_prediction


def write_submission(path: Path, samples: Iterable[Sample], predict: SamplePredictor) -> None:
    """Write a line per sample. Refuses to replace a file such as the split list `test.txt`."""
    try:
        if path.is_file():
            read_submission(path)
    except DatasetError:
        raise UsageError(f"{path} exists and is not a submission; choose another path") from None
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        for sample in _require_unique_names(samples):
            file.write(format_submission_line(sample.name, predict(sample).points))


def _require_unique_names(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Yield `samples`, checking that their names identify them in a predictions file."""
    samples_by_name: dict[str, Sample] = {}
    for sample in samples:
        if (other := samples_by_name.setdefault(sample.name, sample)) is not sample:
            raise DatasetError(
                f"{other.image_path} and {sample.image_path} share the ID {sample.name}"
            )
        yield sample
