"""Evaluation against a tally: manual counts of images, or of instants in a recording."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from headcount.analytics.zones import Zones
from headcount.core.reading import Reading
from headcount.datasets.formats.tally import TimedCount
from headcount.errors import DatasetError
from headcount.evaluation.count_metrics import Metrics, compute_tally_metrics
from headcount.inference.predictor import Predictor
from headcount.media.image.reader import read_image
from headcount.pipeline.prefetch import map_images

_END_TOLERANCE_SECONDS = 1.0  # a player shows a duration that is later than the last reading


def count_images(
    image_paths: Sequence[Path],
    predictor_factory: Callable[[int], Predictor],
    zones: Zones,
    threads: int | None = None,
) -> Iterator[int]:
    """Yield the count that `headcount count` reports for each image."""

    def count_image(predictor: Predictor, path: Path) -> int:
        return len(predictor.count_people(read_image(path, predictor.card.white_level), zones))

    return map_images(image_paths, Path, count_image, predictor_factory, threads)


def evaluate_readings(tally: Iterable[TimedCount], readings: Iterable[Reading]) -> Metrics:
    """Compare each count, sorted by time, with the occupancy of the nearest reading.

    Counts at which the occupancy is unknown are excluded, and reported as `unknown`.
    """
    all_pairs = list(_pair_counts(tally, readings))
    count_pairs = [
        (true_value, predicted_value)
        for true_value, predicted_value in all_pairs
        if predicted_value is not None
    ]
    if not count_pairs:
        raise DatasetError("the occupancy is unknown at every time in the tally")
    true_counts, predicted_counts = zip(*count_pairs, strict=True)
    unknown_count = len(all_pairs) - len(count_pairs)
    return compute_tally_metrics(true_counts, predicted_counts) | {"unknown": unknown_count}


def _pair_counts(
    tally: Iterable[TimedCount], readings: Iterable[Reading]
) -> Iterator[tuple[int, int | None]]:
    """Yield each true count and occupancy, consuming `readings` only up to the last time."""
    reading_iterator = iter(readings)
    previous_reading = next_reading = next(reading_iterator, None)
    if previous_reading is None:
        raise DatasetError("the video has no frames")
    for entry in tally:
        while next_reading is not None and next_reading.time < entry.time_seconds:
            previous_reading, next_reading = next_reading, next(reading_iterator, None)
        if (
            next_reading is None
            and entry.time_seconds > previous_reading.time + _END_TOLERANCE_SECONDS
        ):
            raise DatasetError(
                f"{entry.location}: the time {entry.time_seconds:g} s is after the end of the "
                f"video at {previous_reading.time:g} s; expected the time since its start"
            )
        nearest_reading = min(
            previous_reading,
            next_reading or previous_reading,
            key=lambda candidate: abs(candidate.time - entry.time_seconds),
        )
        yield entry.true_count, nearest_reading.occupancy
