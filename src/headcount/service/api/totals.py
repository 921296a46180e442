"""Routes for the totals of a room's lines and zones, and for its occupancy from doors."""

import math
import time
from collections.abc import Iterator
from dataclasses import astuple, fields
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException
from fastapi.responses import StreamingResponse

from headcount.core.csv_output import format_csv
from headcount.service.api.auth import require_write_access
from headcount.service.api.history import (
    DaysParameter,
    TimeParameter,
    convert_to_timestamp,
    format_local_time,
)
from headcount.service.api.rooms import UTF8_BOM, RoomDependency, RuntimeDependency
from headcount.service.config.rooms import MAX_PEOPLE
from headcount.service.room_state import LiveRoom
from headcount.service.runtime import ServiceRuntime
from headcount.service.storage.intervals import SeriesKind, load_series
from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, SECONDS_PER_DAY
from headcount.service.storage.timeline import Timeline
from headcount.service.storage.totals import (
    LineSummary,
    TotalsStatistics,
    ZoneSummary,
    compute_totals_statistics,
    iterate_interval_pages,
)
from headcount.service.storage.usage import select_step_seconds

router = APIRouter(prefix="/rooms/{name:path}", tags=["totals"])

CountParameter = Annotated[int, Body(embed=True, ge=0, le=MAX_PEOPLE, strict=True)]


@router.get("/totals", name="totals")
def get_totals(
    runtime: RuntimeDependency, room: RoomDependency, days: DaysParameter = 7
) -> TotalsStatistics:
    """Each line's crossings and each zone's occupancy and stays: in total and over time."""
    now, step_seconds = time.time(), max(select_step_seconds(days), ROLLUP_SECONDS)
    timeline = Timeline(now - days * SECONDS_PER_DAY, now, step_seconds, runtime.site.timezone)
    return compute_totals_statistics(runtime.database, room.room_id, timeline)


@router.get("/lines.csv", name="lines_csv", response_class=StreamingResponse)
def export_lines(
    runtime: RuntimeDependency,
    room: RoomDependency,
    since: TimeParameter = None,
    until: TimeParameter = None,
) -> StreamingResponse:
    """Crossings per line and 15 minutes. A row with empty counts starts a gap."""
    return _export_intervals(runtime, room, "line", since, until)


@router.get("/zones.csv", name="zones_csv", response_class=StreamingResponse)
def export_zones(
    runtime: RuntimeDependency,
    room: RoomDependency,
    since: TimeParameter = None,
    until: TimeParameter = None,
) -> StreamingResponse:
    """Occupancy and stays per zone and 15 minutes. A row with an empty mean starts a gap."""
    return _export_intervals(runtime, room, "zone", since, until)


@router.put(
    "/occupancy",
    name="set_occupancy",
    status_code=204,
    dependencies=[Depends(require_write_access)],
)
def set_occupancy(runtime: RuntimeDependency, room: RoomDependency, count: CountParameter) -> None:
    """Set an occupancy that is counted from doors. 409 while a door is unobserved."""
    if not room.config.counts_from_doors:
        raise HTTPException(409, f'{room.name} does not have occupancy_from = "doors"')
    state = room.get_state()
    is_counting = [
        name in state.lines and state.lines[name]["counting"] for name in room.door_names
    ]
    if not (is_counting and all(is_counting)):
        cause = state.problem or "a camera sends no frames"
        raise HTTPException(409, f"the occupancy cannot be set while a door is unobserved: {cause}")
    runtime.totals_recorder.set_door_occupancy(room, count)


def _export_intervals(
    runtime: ServiceRuntime,
    room: LiveRoom,
    kind: SeriesKind,
    since: datetime | None,
    until: datetime | None,
) -> StreamingResponse:
    timezone = runtime.site.timezone
    period = (
        convert_to_timestamp(since, timezone, 0),
        convert_to_timestamp(until, timezone, math.inf),
    )
    with runtime.database.open_transaction() as connection:
        series_by_key = load_series(connection, room.room_id)
    columns = (
        LineSummary.__annotations__
        if kind == "line"
        else [summary_field.name for summary_field in fields(ZoneSummary)]
    )

    def generate_csv() -> Iterator[str]:
        yield UTF8_BOM + format_csv([("room", kind, "time", "clock", *columns)])
        for key, series in series_by_key.items():
            if key.kind != kind:
                continue
            for page in iterate_interval_pages(runtime.database, series, *period):
                yield format_csv(
                    (room.name, key.name, start, format_local_time(start, timezone))
                    + (tuple(line.values()) if kind == "line" else astuple(zone))
                    for start, line, zone in page
                )

    return StreamingResponse(generate_csv(), media_type="text/csv")
