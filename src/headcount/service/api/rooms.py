"""Routes for the rooms' current state."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response, StreamingResponse

from headcount.core.csv_output import format_csv
from headcount.service.integrations.bacnet_points import build_points_table
from headcount.service.room_state import POLL_INTERVAL_SECONDS, LiveRoom
from headcount.service.runtime import ServiceRuntime
from headcount.service.state_types import RoomState

router = APIRouter(tags=["rooms"])

UTF8_BOM = "\ufeff"  # without it, Excel reads a CSV file in the system's code page
_KEEPALIVE_INTERVAL_SECONDS = 5.0  # lets a client detect a dead event stream


async def _get_runtime(request: Request) -> ServiceRuntime:
    return request.app.state.runtime


RuntimeDependency = Annotated[ServiceRuntime, Depends(_get_runtime)]


async def _find_room(name: str, runtime: RuntimeDependency) -> LiveRoom:
    for room in runtime.rooms:
        if room.name == name:
            return room
    raise HTTPException(404, f"there is no room named {name!r}")


RoomDependency = Annotated[LiveRoom, Depends(_find_room)]


@router.get("/rooms", name="rooms")
async def list_rooms(runtime: RuntimeDependency) -> list[RoomState]:
    """Every room, in the order of the site file."""
    return [room.get_state() for room in runtime.rooms]


@router.get("/events", name="events", response_class=StreamingResponse)
async def stream_events(runtime: RuntimeDependency) -> StreamingResponse:
    """Server-sent events with the content of `/api/rooms`, at each change and every 5 s."""

    async def generate_events() -> AsyncIterator[str]:
        sent_states, keepalive_time = None, 0.0
        while not runtime.stop_event.is_set():
            states = await list_rooms(runtime)
            stable_states = [state.drop_volatile_fields() for state in states]
            if stable_states != sent_states or time.monotonic() > keepalive_time:
                sent_states = stable_states
                keepalive_time = time.monotonic() + _KEEPALIVE_INTERVAL_SECONDS
                yield f"data: {json.dumps([asdict(state) for state in states])}\n\n"
            await asyncio.sleep(2 * POLL_INTERVAL_SECONDS)

    headers = {"X-Accel-Buffering": "no"}  # disables nginx's response buffering
    return StreamingResponse(generate_events(), media_type="text/event-stream", headers=headers)


@router.get("/bacnet/points.csv", name="points", response_class=Response)
async def get_bacnet_points(runtime: RuntimeDependency) -> Response:
    """The list of BACnet objects, for configuring a controller."""
    if runtime.site.bacnet is None:
        raise HTTPException(404, "BACnet is not configured")
    rows = build_points_table(runtime.site.bacnet.device_instance, runtime.rooms)
    return Response(UTF8_BOM + format_csv(rows), media_type="text/csv")


@router.get("/rooms/{name:path}", name="room")
async def get_room(room: RoomDependency) -> RoomState:
    """One room."""
    return room.get_state()
