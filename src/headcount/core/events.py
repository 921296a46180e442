"""What tracking adds to a reading. Times are in seconds, on the clock of `Reading.time`."""

from typing import Literal, NamedTuple

Direction = Literal["in", "out"]


class Crossing(NamedTuple):
    """A head passed `line` at `time`. It is reported once the head is clear of the line."""

    line: str
    direction: Direction
    time: float
    track_id: int


class Stay(NamedTuple):
    """A finished visit to `zone`, from the first to the last detection in it."""

    zone: str
    start_time: float
    end_time: float
    track_id: int

    @property
    def seconds(self) -> float:
        return self.end_time - self.start_time


class DwellStatistics(NamedTuple):
    """The dwell times of one zone, in seconds.

    Attributes:
        present: The duration so far of each unfinished stay, longest first.
        finished: The number of finished stays.
        median: The median of the finished stays; None if there are none.
        p90: Their 90th percentile.
    """

    present: tuple[float, ...] = ()
    finished: int = 0
    median: float | None = None
    p90: float | None = None
