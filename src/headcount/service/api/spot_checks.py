"""Routes for spot checks, which compare a person's count of a room with its occupancy."""

import time
from dataclasses import dataclass

from fastapi import APIRouter, Depends, HTTPException

from headcount.service.api.auth import require_write_access
from headcount.service.api.rooms import RoomDependency, RuntimeDependency
from headcount.service.api.totals import CountParameter
from headcount.service.storage.spot_checks import (
    SpotCheck,
    SpotCheckSummary,
    delete_spot_check,
    insert_spot_check,
    load_spot_checks,
    summarize_spot_checks,
)

router = APIRouter(prefix="/rooms/{name:path}/spot-checks", tags=["spot checks"])

_WRITE_ACCESS = [Depends(require_write_access)]
_MAX_SQLITE_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class SpotCheckList:
    checks: list[SpotCheck]
    summary: SpotCheckSummary | None


@router.get("", name="spot_checks")
def list_spot_checks(runtime: RuntimeDependency, room: RoomDependency) -> SpotCheckList:
    """The room's checks, newest first, with their error and bias."""
    with runtime.database.open_transaction() as connection:
        checks = load_spot_checks(connection, room.room_id)
    return SpotCheckList(checks, summarize_spot_checks(checks))


@router.post("", name="add_spot_check", status_code=201, dependencies=_WRITE_ACCESS)
def add_spot_check(
    runtime: RuntimeDependency, room: RoomDependency, count: CountParameter
) -> SpotCheck:
    """Store `count` with the room's present occupancy, and no image. 409 while that is unknown."""
    state = room.get_state()
    if state.occupancy is None:
        raise HTTPException(409, f"the occupancy is unknown, so it has no error: {state.problem}")
    with runtime.database.open_transaction() as connection:
        timestamp = round(time.time(), 3)
        return insert_spot_check(connection, room.room_id, timestamp, count, state.occupancy)


@router.delete(
    "/{check_id:int}", name="delete_spot_check", status_code=204, dependencies=_WRITE_ACCESS
)
def remove_spot_check(runtime: RuntimeDependency, room: RoomDependency, check_id: int) -> None:
    """Permanently delete one check."""
    with runtime.database.open_transaction() as connection:
        if check_id > _MAX_SQLITE_INTEGER or not delete_spot_check(
            connection, room.room_id, check_id
        ):
            raise HTTPException(404, f"{room.name} has no spot check with the id {check_id}")
    runtime.database.erase_journal()
