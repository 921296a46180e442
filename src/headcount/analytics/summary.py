"""Totals over readings, in constant memory. Each reading applies until the next one."""

from dataclasses import dataclass

from headcount.core.reading import Reading


@dataclass
class OccupancySummary:
    last_reading: Reading | None = None
    peak_occupancy: int | None = None  # None until a reading has a known occupancy
    peak_time: float = 0
    known_seconds: float = 0
    unknown_seconds: float = 0
    occupied_seconds: float = 0
    person_seconds: float = 0

    def add_reading(self, reading: Reading) -> None:
        if self.last_reading is not None:
            seconds, occupancy = reading.time - self.last_reading.time, self.last_reading.occupancy
            if occupancy is None:
                self.unknown_seconds += seconds
            else:
                self.known_seconds += seconds
                self.occupied_seconds += seconds * (occupancy > 0)
                self.person_seconds += seconds * occupancy
        if reading.occupancy is not None and (
            self.peak_occupancy is None or reading.occupancy > self.peak_occupancy
        ):
            self.peak_occupancy, self.peak_time = reading.occupancy, reading.time
        self.last_reading = reading

    @property
    def mean_occupancy(self) -> float:
        """The time-weighted mean over the periods of known occupancy."""
        if not self.known_seconds:
            return self.peak_occupancy or 0
        return self.person_seconds / self.known_seconds
