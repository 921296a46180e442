"""Reporting readings less often than frames are processed, without losing an event."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

from headcount.core.reading import Reading
from headcount.errors import HeadcountError
from headcount.media.video.frames import FrameSampler


class ReadingSampler:
    """Selects the first reading of each interval, and moves the skipped ones' events to it."""

    def __init__(self, interval_seconds: float) -> None:
        self._sampler = FrameSampler(interval_seconds)
        self.skipped_reading: Reading | None = None  # the latest, with all unreported events

    def add_reading(self, reading: Reading) -> Reading | None:
        """Return a reading if one is due."""
        reading = merge_readings(self.skipped_reading, reading)
        is_due = self._sampler.should_sample(reading.time)
        self.skipped_reading = None if is_due else reading
        return reading if is_due else None


def sample_readings(readings: Iterable[Reading], interval_seconds: float) -> Generator[Reading]:
    """Yield a reading every `interval_seconds`, and the last one, whose totals are complete."""
    sampler = ReadingSampler(interval_seconds)
    pending_error: BaseException | None = None
    try:
        yield from filter(None, map(sampler.add_reading, readings))
    except (HeadcountError, KeyboardInterrupt) as error:  # neither may lose counted crossings
        pending_error = error
    if sampler.skipped_reading:
        yield sampler.skipped_reading
    if pending_error:
        raise pending_error


def finish_readings(
    readings: Iterable[Reading], finish: Callable[[], Reading | None], can_read_ahead: bool
) -> Generator[Reading]:
    """Yield `readings`, and deliver the events that `finish` resolves after the last one.

    With `can_read_ahead` they are merged into the last reading, which delays each reading by one.
    Otherwise the last reading is repeated if there are any.
    """
    held_reading, pending_error = None, None
    try:
        for reading in readings:
            if not can_read_ahead:
                yield reading
                continue
            if held_reading:
                yield held_reading
            held_reading = reading
    except HeadcountError as error:
        pending_error = error
    final_reading = finish()
    if final_reading and (held_reading or final_reading.crossings or final_reading.finished_stays):
        yield merge_readings(held_reading, final_reading)
    if pending_error:
        raise pending_error


def merge_readings(earlier: Reading | None, later: Reading) -> Reading:
    """Return `later` with the events of both."""
    if earlier is None:
        return later
    return replace(
        later,
        crossings=earlier.crossings + later.crossings,
        finished_stays=earlier.finished_stays + later.finished_stays,
        gap_seconds=earlier.gap_seconds + later.gap_seconds,
    )
