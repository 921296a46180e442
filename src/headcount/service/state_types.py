"""A room's state, as every output receives it. The field names are those of the JSON."""

from dataclasses import dataclass, replace
from typing import Self

from typing_extensions import TypedDict

# `in` and `out` are running totals. `counting` is false while crossings would be missed.
LineState = TypedDict(
    "LineState", {"in": int, "out": int, "in_today": int, "out_today": int, "counting": bool}
)
# The counts are since the last reset. `error` is the imbalance which that reset found.
DoorState = TypedDict(
    "DoorState",
    {
        "reset_at": str,
        "in": int,
        "out": int,
        "imbalance": int,
        "unmatched_exits": int,
        "error": int | None,
        "needs_count": bool,
    },
)


@dataclass(frozen=True)
class CameraState:
    name: str
    heads: int | None
    occupancy: int | None
    problem: str | None


@dataclass(frozen=True)
class ZoneDetails:
    """The median and the 90th percentile are of the stays that finished today."""

    capacity: int | None
    full: bool | None
    area_m2: float | None
    longest_stay_s: int | None  # of the present stays
    stays: int  # running total of finished stays
    stays_today: int
    median_stay_s: float | None
    p90_stay_s: float | None


@dataclass(frozen=True)
class RoomState:
    """While any camera's reading is unknown, every occupancy is null and `problem` says why."""

    name: str
    number: int
    occupancy: int | None
    occupied: bool | None
    zones: dict[str, int | None]
    problem: str | None
    warning: str | None  # why the counts may be far too low
    time: float | None  # of the oldest contributing frame, in Unix seconds
    outdoor_air_l_s: float | None
    design_air_l_s: float | None
    cameras: list[CameraState]
    history: bool  # whether the room is recorded
    capacity: int | None
    full: bool | None
    lines: dict[str, LineState]
    zone_details: dict[str, ZoneDetails]
    doors: DoorState | None  # only with occupancy from doors

    def drop_volatile_fields(self) -> Self:
        """Return a copy without the fields that change at every reading."""
        return replace(self, time=None, cameras=[])
