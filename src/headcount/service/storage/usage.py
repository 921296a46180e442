"""A room's usage statistics: in total, as a time series, by hour and by weekday."""

import math
import time
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from headcount.analytics.ventilation import Ventilation
from headcount.service.storage.database import Database
from headcount.service.storage.occupancy_history import (
    ROLLUP_SECONDS,
    SECONDS_PER_DAY,
    Bucket,
    get_change_before,
    get_last_reading_time,
    iterate_change_pages,
    split_into_buckets,
)

_STEP_SECONDS_CHOICES = (15, 60, 300, ROLLUP_SECONDS, 3600, 4 * 3600, SECONDS_PER_DAY)
_MAX_STEP_COUNT = 400
_HOURS_PER_DAY, _DAYS_PER_WEEK = 24, 7
_LITERS_PER_M3 = 1000

BucketColumns = NDArray[np.float64]  # (5, N): one row per field of `Bucket`


@dataclass(frozen=True)
class OccupancySummary:
    """Statistics over the time in which the occupancy was known; null if it never was."""

    known_seconds: float
    mean: float | None
    peak: int | None
    occupied_share: float | None


@dataclass(frozen=True)
class UsageStatistics:
    since: float
    until: float
    step: int  # seconds
    timezone: str | None  # of the hours and weekdays; null is the system's
    total: OccupancySummary
    series: list[OccupancySummary]  # one per step, from `since`
    hours: list[OccupancySummary]  # from midnight
    weekdays: list[OccupancySummary]  # from Monday
    week: list[OccupancySummary]  # 168 hours, from Monday midnight
    air_saved_m3: float | None
    air_saved_share: float | None  # of the design airflow, over the known time


def compute_usage_statistics(
    database: Database,
    room_id: int,
    days: float,
    timezone: tzinfo | None,
    ventilation: Ventilation | None,
) -> UsageStatistics:
    """Summarize the last `days`, extended back to a step boundary in `timezone`."""
    end_time, step_seconds = time.time(), select_step_seconds(days)
    utc_offset = datetime.fromtimestamp(end_time, timezone).astimezone(timezone).utcoffset()
    offset_seconds = utc_offset.total_seconds() if utc_offset else 0
    local_start_time = end_time - SECONDS_PER_DAY * days + offset_seconds
    start_time = local_start_time // step_seconds * step_seconds - offset_seconds

    buckets = _load_buckets(database, room_id, start_time, end_time, step_seconds)
    columns = np.array(buckets, np.float64).reshape(-1, len(Bucket._fields)).T
    bucket_times, known_seconds, _, person_seconds, _ = columns
    local_times = [datetime.fromtimestamp(start, timezone) for start in bucket_times.tolist()]
    hours = np.array([local_time.hour for local_time in local_times], np.intp)
    weekdays = np.array([local_time.weekday() for local_time in local_times], np.intp)
    step_indices = ((bucket_times - start_time) // step_seconds).astype(np.intp)
    step_count = int((end_time - start_time) // step_seconds) + 1

    saved_m3 = saved_fraction = None
    if ventilation and (total_seconds := known_seconds.sum()):
        saved_m3 = ventilation.compute_saved_volume(total_seconds, person_seconds.sum())
        design_liters = ventilation.compute_airflow(None) * total_seconds
        saved_fraction = _LITERS_PER_M3 * saved_m3 / design_liters
    week_hours = _HOURS_PER_DAY * weekdays + hours
    return UsageStatistics(
        since=start_time,
        until=end_time,
        step=step_seconds,
        timezone=str(timezone) if timezone else None,
        total=_summarize_groups(columns, np.zeros_like(hours), 1)[0],
        series=_summarize_groups(columns, step_indices, step_count),
        hours=_summarize_groups(columns, hours, _HOURS_PER_DAY),
        weekdays=_summarize_groups(columns, weekdays, _DAYS_PER_WEEK),
        week=_summarize_groups(columns, week_hours, _HOURS_PER_DAY * _DAYS_PER_WEEK),
        air_saved_m3=saved_m3,
        air_saved_share=saved_fraction,
    )


def select_step_seconds(days: float) -> int:
    for step_seconds in _STEP_SECONDS_CHOICES:
        if SECONDS_PER_DAY * days / step_seconds <= _MAX_STEP_COUNT:
            return step_seconds
    return SECONDS_PER_DAY * math.ceil(days / _MAX_STEP_COUNT)


def _load_buckets(
    database: Database, room_id: int, start_time: float, end_time: float, step_seconds: int
) -> list[Bucket]:
    """Read the rollups if a step spans them, and otherwise the individual changes."""
    with database.open_transaction() as connection:
        if step_seconds >= ROLLUP_SECONDS:
            return connection.execute(
                "SELECT start, known_seconds, occupied_seconds, person_seconds, peak "
                "FROM quarters WHERE room = ? AND start >= ? AND start < ?",
                [room_id, start_time, end_time],
            ).fetchall()
        previous_change = get_change_before(connection, room_id, start_time)
        last_reading_time = get_last_reading_time(connection, room_id)
    changes = [(start_time, previous_change.occupancy if previous_change else None)]
    for page in iterate_change_pages(database, room_id, start_time, end_time):
        changes += page
    end_times = [timestamp for timestamp, _ in changes[1:]]
    end_times.append(min(end_time, last_reading_time or start_time))
    return [
        bucket
        for (change_time, occupancy), change_end_time in zip(changes, end_times, strict=True)
        for bucket in split_into_buckets(change_time, change_end_time, occupancy, step_seconds)
    ]


def _summarize_groups(
    columns: BucketColumns, group_indices: NDArray[np.intp], group_count: int
) -> list[OccupancySummary]:
    _, *durations, bucket_peaks = columns
    peaks = np.zeros(group_count)
    np.maximum.at(peaks, group_indices, bucket_peaks)
    totals = (np.bincount(group_indices, seconds, group_count).tolist() for seconds in durations)
    return [
        OccupancySummary(
            known_seconds=round(known_seconds, 1),
            mean=round(person_seconds / known_seconds, 3),
            peak=int(peak),
            occupied_share=round(occupied_seconds / known_seconds, 4),
        )
        if known_seconds
        else OccupancySummary(0, None, None, None)
        for known_seconds, occupied_seconds, person_seconds, peak in zip(
            *totals, peaks, strict=True
        )
    ]
