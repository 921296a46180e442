"""Spot checks: a person's count of a room, stored with the occupancy at that time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from headcount.evaluation.count_metrics import compute_tally_metrics


@dataclass(frozen=True)
class SpotCheck:
    id: int
    time: float
    count: int
    occupancy: int
    error: int  # occupancy - count


@dataclass(frozen=True)
class SpotCheckSummary:
    """The metrics of `headcount evaluate` on a tally. A positive `bias` is an overcount."""

    checks: int
    mae: float
    bias: float
    nmae: float
    within_one: float


def insert_spot_check(
    connection: Connection, room_id: int, timestamp: float, count: int, occupancy: int
) -> SpotCheck:
    cursor = connection.execute(
        "INSERT INTO spot_checks VALUES (NULL, ?, ?, ?, ?)", [room_id, timestamp, count, occupancy]
    )
    assert cursor.lastrowid is not None
    return SpotCheck(cursor.lastrowid, timestamp, count, occupancy, occupancy - count)


def delete_spot_check(connection: Connection, room_id: int, check_id: int) -> bool:
    """Return whether the room had a check with that ID."""
    statement = "DELETE FROM spot_checks WHERE room = ? AND id = ?"
    return connection.execute(statement, [room_id, check_id]).rowcount > 0


def load_spot_checks(
    connection: Connection, room_id: int, start_time: float = -math.inf
) -> list[SpotCheck]:
    """Return the checks from `start_time` on, newest first."""
    rows = connection.execute(
        "SELECT id, time, count, occupancy, occupancy - count FROM spot_checks "
        "WHERE room = ? AND time >= ? ORDER BY id DESC",
        [room_id, start_time],
    )
    return [SpotCheck(*row) for row in rows]


def summarize_spot_checks(checks: Sequence[SpotCheck]) -> SpotCheckSummary | None:
    if not checks:
        return None
    metrics = compute_tally_metrics(
        [spot_check.count for spot_check in checks], [spot_check.occupancy for spot_check in checks]
    )
    values = (round(metrics[name], 4) for name in ("mae", "bias", "nmae", "within_one"))
    return SpotCheckSummary(len(checks), *values)
