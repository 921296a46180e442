"""The public result of watching, for one frame."""

from dataclasses import dataclass, field
from datetime import datetime

from headcount.core.events import Crossing, DwellStatistics, Stay
from headcount.core.results import People


@dataclass(frozen=True, eq=False)
class Reading:
    """The counts at one time. Without a usable frame, each is None and `problem` says why.

    Attributes:
        time: Seconds from a recording's first frame, or since the first connection to a camera.
        frame: The zero-based frame index; None when a camera sent none.
        people: The heads detected in this frame.
        occupancy: The number of people, filtered over the last few seconds.
        zones: The occupancy of each zone, by name. They add up to `occupancy`.
        problem: Why the counts are unknown.
        clock: The date and time of a camera's reading; None for a recording.
        lines: The running totals `in` and `out` of each line, by name. They never decrease, and
            keep their values while the counts are unknown.
        dwell: The dwell times of each zone, by name.
        crossings: Those added to `lines` since the previous reading.
        finished_stays: Those added to `dwell` since the previous reading.
        gap_seconds: With lines, the length of a gap in the video that ended since the previous
            reading. Crossings during a gap are not counted.
    """

    time: float
    frame: int | None
    people: People | None = None
    occupancy: int | None = None
    zones: dict[str, int | None] = field(default_factory=dict)
    problem: str | None = None
    clock: datetime | None = None
    lines: dict[str, dict[str, int]] = field(default_factory=dict)
    dwell: dict[str, DwellStatistics] = field(default_factory=dict)
    crossings: tuple[Crossing, ...] = ()
    finished_stays: tuple[Stay, ...] = ()
    gap_seconds: float = 0

    @property
    def heads(self) -> int | None:
        """The number of heads detected in this frame."""
        return None if self.people is None else len(self.people)

    @property
    def warning(self) -> str | None:
        """Why the counts, though known, may be far too low."""
        return None if self.people is None else self.people.warning

    def as_csv_row(self) -> dict[str, object]:
        """Return the columns of `headcount watch --format csv`, without zones and lines."""
        return {
            "time": round(self.time, 3),
            "frame": self.frame,
            "heads": self.heads,
            "occupancy": self.occupancy,
            "problem": self.problem,
            "clock": self.clock and self.clock.isoformat(timespec="milliseconds"),
            "warning": self.warning,
        }

    def as_json(self) -> dict[str, object]:
        """Return the fields of a line of `headcount watch --format jsonl`."""
        fields = self.as_csv_row() | {"boxes": [], "scores": [], "track_ids": []}
        if self.people is not None:
            people_fields = self.people.as_json()
            geometry_key = "points" if self.people.boxes is None else "boxes"
            fields |= {
                key: people_fields.get(key, []) for key in ("scores", geometry_key, "track_ids")
            }
            if self.people.people_per_m2:
                fields["people_per_m2"] = people_fields["people_per_m2"]
        if self.zones:
            fields["zones"] = self.zones
        if self.dwell:
            fields["dwell"] = {
                name: {**dwell._asdict(), "present": [*dwell.present]}
                for name, dwell in self.dwell.items()
            }
        if self.lines:
            fields |= {"lines": self.lines, "gap_seconds": round(self.gap_seconds, 3)}
        return fields
