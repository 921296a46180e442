"""The report's figures for one room."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headcount.service.config.rooms import RoomConfig
from headcount.service.storage.database import Database
from headcount.service.storage.door_store import load_door_errors
from headcount.service.storage.intervals import ROOM_SERIES, load_series
from headcount.service.storage.spot_checks import (
    SpotCheckSummary,
    load_spot_checks,
    summarize_spot_checks,
)
from headcount.service.storage.timeline import Timeline
from headcount.service.storage.totals import (
    LineSummary,
    ZoneSummary,
    load_line_summary,
    load_zone_summary,
)

_OCCUPANCY_AGGREGATES = ("total(known_seconds)", "total(person_seconds)", "max(peak)")

Values = NDArray[np.float64]  # NaN is unknown


@dataclass(frozen=True)
class ZoneFigures:
    capacity: int | None
    summary: ZoneSummary


@dataclass(frozen=True)
class RoomFigures:
    """A figure is None if it was never known in the period, or does not apply to the room."""

    name: str
    capacity: int | None
    known_seconds: float
    mean: float | None
    peak: int | None
    full_seconds: float
    air_saved_m3: float | None
    step_means: Values
    step_peaks: Values
    hour_means: Values  # from local midnight
    visitors: int | None  # entries over the room's doors
    step_visitors: Values
    lines: dict[str, LineSummary]
    zones: dict[str, ZoneFigures]
    door_error: float | None  # mean absolute imbalance of the days without a gap
    spot_checks: SpotCheckSummary | None

    @property
    def peak_hour(self) -> int | None:
        """The local hour with the highest mean occupancy."""
        return int(np.nanargmax(self.hour_means)) if self.mean else None


def compute_room_figures(
    database: Database, room_id: int, room: RoomConfig, timeline: Timeline
) -> RoomFigures:
    period = timeline.start_time, timeline.end_time
    lines, zones, full_seconds = dict[str, LineSummary](), dict[str, ZoneFigures](), 0.0
    step_visitors = np.full(len(timeline.step_starts), np.nan)
    with database.open_transaction() as connection:
        sums = timeline.load_slot_sums(
            connection, _OCCUPANCY_AGGREGATES, "quarters WHERE room", room_id
        )
        for key, series in load_series(connection, room_id).items():
            if key.kind == "line":
                steps = [load_line_summary(connection, series, *p) for p in timeline.step_periods]
                if all(step["in"] is None for step in steps):
                    continue
                lines[key.name] = {
                    "in": sum(step["in"] or 0 for step in steps),
                    "out": sum(step["out"] or 0 for step in steps),
                    "known_seconds": sum(step["known_seconds"] for step in steps),
                }
                if room.door_names is None or key.name in room.door_names:
                    entries = np.array([step["in"] for step in steps], np.float64)
                    step_visitors = _add_known_values(step_visitors, entries)
            elif key == ROOM_SERIES:
                full_seconds = load_zone_summary(connection, series, *period).full_seconds
            elif (summary := load_zone_summary(connection, series, *period)).known_seconds:
                zones[key.name] = ZoneFigures(series.capacity, summary)
        errors = [abs(error.imbalance) for error in load_door_errors(connection, room_id, *period)]
        checks = load_spot_checks(connection, room_id, timeline.start_time)

    durations, peaks = sums[:, :2], sums[:, 2]
    known_seconds, person_seconds = durations.sum(axis=0).tolist()
    step_means = _compute_means(timeline.sum_by_step(durations))
    air_saved_m3 = None
    if room.ventilation and known_seconds:
        air_saved_m3 = room.ventilation.compute_saved_volume(known_seconds, person_seconds)
    return RoomFigures(
        name=room.name,
        capacity=room.capacity,
        known_seconds=known_seconds,
        mean=person_seconds / known_seconds if known_seconds else None,
        peak=int(peaks.max()) if known_seconds else None,
        full_seconds=full_seconds,
        air_saved_m3=air_saved_m3,
        step_means=step_means,
        step_peaks=np.where(np.isnan(step_means), np.nan, timeline.find_step_maxima(peaks)),
        hour_means=_compute_means(timeline.sum_by_hour(durations)),
        visitors=None if np.isnan(step_visitors).all() else int(np.nansum(step_visitors)),
        step_visitors=step_visitors,
        lines=lines,
        zones=zones,
        door_error=float(np.mean(errors)) if errors else None,
        spot_checks=summarize_spot_checks(checks),
    )


def _compute_means(durations: Values) -> Values:
    known_seconds, person_seconds = durations.T
    return person_seconds / np.where(known_seconds > 0, known_seconds, np.nan)


def _add_known_values(first: Values, second: Values) -> Values:
    return np.where(np.isnan(first), second, first + np.nan_to_num(second))
