"""Statistics of a room's lines and zones, from their totals per interval."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from headcount.service.storage.database import Database
from headcount.service.storage.door_store import DoorError, load_door_errors
from headcount.service.storage.intervals import ROOM_SERIES, Series, load_series
from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, SECONDS_PER_DAY
from headcount.service.storage.stay_histogram import compute_quantile, decode_histogram
from headcount.service.storage.timeline import Timeline

_SERIES_SOURCE = "intervals WHERE series"
_LINE_AGGREGATES = ("total(known_seconds)", "total(in_count)", "total(out_count)")
_ZONE_COLUMNS = ("known_seconds", "person_seconds", "full_seconds", "stay_seconds")
_ZONE_AGGREGATES = (*(f"total({column})" for column in _ZONE_COLUMNS), "coalesce(max(peak), 0)")
_PAGE_SECONDS = 30 * SECONDS_PER_DAY
_IN_PERIOD = "FROM intervals WHERE series = ? AND start >= ? AND start <= ?"

# `in` and `out` are null if the line was never observed in the period.
LineSummary = TypedDict(
    "LineSummary", {"in": int | None, "out": int | None, "known_seconds": float}
)


@dataclass(frozen=True)
class ZoneSummary:
    """A stay belongs to the period in which it finished."""

    known_seconds: float
    mean: float | None
    peak: int | None
    full_seconds: float
    stays: int
    mean_stay_s: float | None
    median_stay_s: float | None
    p90_stay_s: float | None


@dataclass(frozen=True)
class LineStatistics:
    total: LineSummary
    series: list[LineSummary]
    hours: list[LineSummary]  # from local midnight


@dataclass(frozen=True)
class ZoneStatistics:
    capacity: int | None
    total: ZoneSummary
    series: list[ZoneSummary]


@dataclass(frozen=True)
class TotalsStatistics:
    since: float
    until: float
    step: int  # seconds
    timezone: str | None
    starts: list[int]  # of the items of each `series`
    full_seconds: float
    lines: dict[str, LineStatistics]
    zones: dict[str, ZoneStatistics]
    door_errors: list[DoorError]


def compute_totals_statistics(
    database: Database, room_id: int, timeline: Timeline
) -> TotalsStatistics:
    period = timeline.start_time, timeline.end_time
    lines, zones, full_seconds = {}, {}, 0.0
    with database.open_transaction() as connection:
        for key, series in load_series(connection, room_id).items():
            if key.kind == "line":
                lines[key.name] = _compute_line_statistics(connection, series, timeline)
            elif key.kind == "zone":
                zones[key.name] = _compute_zone_statistics(connection, series, timeline)
            elif key == ROOM_SERIES:
                full_seconds = load_zone_summary(connection, series, *period).full_seconds
        door_errors = load_door_errors(connection, room_id, *period)
    return TotalsStatistics(
        *period,
        step=timeline.step_seconds,
        timezone=str(timeline.timezone) if timeline.timezone else None,
        starts=timeline.step_starts,
        full_seconds=full_seconds,
        lines=lines,
        zones=zones,
        door_errors=door_errors,
    )


def load_line_summary(
    connection: Connection, series: Series, start_time: float, end_time: float
) -> LineSummary:
    query = f"SELECT {', '.join(_LINE_AGGREGATES)} {_IN_PERIOD}"
    sums = connection.execute(query, [series.series_id, start_time, end_time]).fetchone()
    return _summarize_line(*sums)


def load_zone_summary(
    connection: Connection, series: Series, start_time: float, end_time: float
) -> ZoneSummary:
    # Concatenating the histograms in SQLite is faster than fetching a row for each.
    *sums, hexadecimal_histograms = connection.execute(
        f"SELECT {', '.join(_ZONE_AGGREGATES)}, group_concat(hex(stay_histogram), '') {_IN_PERIOD}",
        [series.series_id, start_time, end_time],
    ).fetchone()
    return _summarize_zone(decode_histogram(bytes.fromhex(hexadecimal_histograms or "")), *sums)


def iterate_interval_pages(
    database: Database, series: Series, start_time: float, end_time: float
) -> Iterator[list[tuple[int, LineSummary, ZoneSummary]]]:
    """Yield the intervals that start in [start_time, end_time), unlocking between pages.

    An interval that has no row, but follows one that has, is included to mark the gap.
    """
    previous_start = math.inf
    while True:
        with database.open_transaction() as connection:
            rows = connection.execute(
                f"SELECT start, in_count, out_count, stay_histogram, {', '.join(_ZONE_COLUMNS)}, "
                "peak FROM intervals WHERE series = ? AND start >= ? AND start < ? "
                "ORDER BY start LIMIT ?",
                [series.series_id, start_time, end_time, _PAGE_SECONDS // ROLLUP_SECONDS],
            ).fetchall()
        if not rows:
            return
        page = []
        for start, in_count, out_count, histogram, *sums in rows:
            if start > previous_start + ROLLUP_SECONDS:
                page.append((int(previous_start) + ROLLUP_SECONDS, _UNKNOWN_LINE, _UNKNOWN_ZONE))
            line_summary = _summarize_line(sums[0], in_count, out_count)
            page.append((start, line_summary, _summarize_zone(decode_histogram(histogram), *sums)))
            previous_start = start
        yield page
        start_time = previous_start + 1


def _compute_line_statistics(
    connection: Connection, series: Series, timeline: Timeline
) -> LineStatistics:
    sums = timeline.load_slot_sums(connection, _LINE_AGGREGATES, _SERIES_SOURCE, series.series_id)
    hour_sums = timeline.sum_by_hour(sums)
    return LineStatistics(
        total=_summarize_line(*sums.sum(axis=0).tolist()),
        series=[_summarize_line(*row) for row in timeline.sum_by_step(sums).tolist()],
        hours=[_summarize_line(*row) for row in hour_sums.tolist()],
    )


def _compute_zone_statistics(
    connection: Connection, series: Series, timeline: Timeline
) -> ZoneStatistics:
    return ZoneStatistics(
        capacity=series.capacity,
        total=load_zone_summary(connection, series, timeline.start_time, timeline.end_time),
        series=[load_zone_summary(connection, series, *period) for period in timeline.step_periods],
    )


def _summarize_line(known_seconds: float, in_count: float, out_count: float) -> LineSummary:
    if not (known_seconds or in_count or out_count):
        return _UNKNOWN_LINE
    return {"in": int(in_count), "out": int(out_count), "known_seconds": round(known_seconds, 1)}


def _summarize_zone(
    histogram: NDArray[np.float64],
    known_seconds: float,
    person_seconds: float,
    full_seconds: float,
    stay_seconds: float,
    peak: float,
) -> ZoneSummary:
    stay_count = int(histogram.sum())
    return ZoneSummary(
        known_seconds=round(known_seconds, 1),
        mean=round(person_seconds / known_seconds, 3) if known_seconds else None,
        peak=int(peak) if known_seconds else None,
        full_seconds=round(full_seconds, 1),
        stays=stay_count,
        mean_stay_s=round(stay_seconds / stay_count, 1) if stay_count else None,
        median_stay_s=compute_quantile(histogram, 0.5) if stay_count else None,
        p90_stay_s=compute_quantile(histogram, 0.9) if stay_count else None,
    )


_UNKNOWN_LINE: LineSummary = {"in": None, "out": None, "known_seconds": 0}
_UNKNOWN_ZONE = ZoneSummary(0, None, None, 0, 0, None, None, None)
