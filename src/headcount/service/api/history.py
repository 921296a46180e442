"""Routes for a room's occupancy history."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import StreamingResponse

from headcount.core.csv_output import format_csv
from headcount.service.api.auth import require_write_access
from headcount.service.api.rooms import UTF8_BOM, RoomDependency, RuntimeDependency
from headcount.service.storage.occupancy_history import (
    MAX_DAYS,
    MAX_GAP_SECONDS,
    SECONDS_PER_DAY,
    iterate_change_pages,
)
from headcount.service.storage.usage import UsageStatistics, compute_usage_statistics

router = APIRouter(prefix="/rooms/{name:path}", tags=["history"])

_MAX_JSON_ROW_COUNT = 200_000
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)

DaysParameter = Annotated[float, Query(gt=0, le=MAX_DAYS)]
TimeParameter = Annotated[
    datetime | None,
    Query(description="Unix seconds, or ISO 8601, by default in the site's time zone."),
]


@dataclass(frozen=True)
class Change:
    """The occupancy from this time until the next change. Null is unknown."""

    time: float
    occupancy: int | None
    clock: str


@router.get("/history", name="history")
def get_history(
    runtime: RuntimeDependency,
    room: RoomDependency,
    since: TimeParameter = None,
    until: TimeParameter = None,
) -> list[Change]:
    """The first reading and each change, oldest first; by default those of the last day."""
    timezone, now, changes = runtime.site.timezone, time.time(), list[Change]()
    # The last day excludes rows that a wrong clock dated in the future.
    end_time = convert_to_timestamp(until, timezone, math.inf if since else now + MAX_GAP_SECONDS)
    start_time = convert_to_timestamp(since, timezone, min(end_time, now) - SECONDS_PER_DAY)
    for page in iterate_change_pages(runtime.database, room.room_id, start_time, end_time):
        changes += [
            Change(timestamp, occupancy, format_local_time(timestamp, timezone))
            for timestamp, occupancy in page
        ]
        if len(changes) > _MAX_JSON_ROW_COUNT:
            raise HTTPException(
                422, f"the period has over {_MAX_JSON_ROW_COUNT:,} rows; request history.csv"
            )
    return changes


@router.get("/history.csv", name="history_csv", response_class=StreamingResponse)
def export_history(
    runtime: RuntimeDependency,
    room: RoomDependency,
    since: TimeParameter = None,
    until: TimeParameter = None,
) -> StreamingResponse:
    """The changes as CSV, by default all of them. An empty occupancy is unknown."""
    timezone = runtime.site.timezone
    start_time = convert_to_timestamp(since, timezone, 0)
    end_time = convert_to_timestamp(until, timezone, math.inf)

    def generate_csv() -> Iterator[str]:
        yield UTF8_BOM + format_csv([("room", "time", "clock", "occupancy")])
        for page in iterate_change_pages(runtime.database, room.room_id, start_time, end_time):
            yield format_csv(
                (room.name, f"{timestamp:.3f}", format_local_time(timestamp, timezone), occupancy)
                for timestamp, occupancy in page
            )

    return StreamingResponse(generate_csv(), media_type="text/csv")


@router.delete(
    "/history", name="purge", status_code=204, dependencies=[Depends(require_write_access)]
)
def purge_history(
    runtime: RuntimeDependency,
    room: RoomDependency,
    request: Request,
    before: TimeParameter = None,
    since: TimeParameter = None,
) -> None:
    """Permanently delete the history, totals and spot checks: all, `before` or `since` a time."""
    parameter_names = list(request.query_params)
    # A misspelled or empty parameter must not widen the purge to the whole history.
    if parameter_names != (["since"] if since else ["before"] if before else []):
        raise HTTPException(
            422, f"expected a time as `before` or `since`, or no parameter, got {parameter_names}"
        )
    start_time = convert_to_timestamp(since, runtime.site.timezone, -math.inf)
    end_time = convert_to_timestamp(before, runtime.site.timezone, math.inf)
    runtime.totals_recorder.purge_room(room.room_id, start_time, end_time)


@router.get("/usage", name="room_usage")
def get_usage(
    runtime: RuntimeDependency,
    room: RoomDependency,
    days: DaysParameter = 7,
) -> UsageStatistics:
    """Peak, mean and fraction of time occupied: in total, over time, by hour and by weekday."""
    return compute_usage_statistics(
        runtime.database, room.room_id, days, runtime.site.timezone, room.ventilation
    )


def convert_to_timestamp(value: datetime | None, timezone: tzinfo | None, default: float) -> float:
    if value is None:
        return default
    # A date without dashes, such as 20261231, is parsed as Unix seconds and falls in 1970.
    if not 1971 <= value.year < 3000 and value != _UNIX_EPOCH:
        raise HTTPException(
            422,
            "expected a time from 1971 to 2999, as Unix seconds or as 2026-12-31T08:00, "
            f"got {value.isoformat()}",
        )
    return (value if value.tzinfo else value.replace(tzinfo=timezone)).timestamp()


def format_local_time(timestamp: float, timezone: tzinfo | None) -> str:
    local_time = datetime.fromtimestamp(timestamp, timezone).astimezone(timezone)
    return local_time.isoformat(timespec="seconds")
