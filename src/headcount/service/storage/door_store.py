"""Stores each room's count from doors, and the imbalance that each daily reset found."""

from dataclasses import astuple, dataclass
from sqlite3 import Connection

from headcount.service.door_count import DoorCount


@dataclass(frozen=True)
class DoorError:
    """Entries minus exits of the day that ended at `time`. Only days without a gap have one."""

    time: float
    imbalance: int


def load_door_count(connection: Connection, room_id: int) -> DoorCount | None:
    row = connection.execute("SELECT * FROM door_counts WHERE room = ?", [room_id]).fetchone()
    return row and DoorCount(*row[1:])


def save_door_count(connection: Connection, room_id: int, count: DoorCount) -> None:
    connection.execute(
        "REPLACE INTO door_counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [room_id, *astuple(count)]
    )


def save_door_error(connection: Connection, room_id: int, error: DoorError) -> None:
    connection.execute("REPLACE INTO door_errors VALUES (?, ?, ?)", [room_id, *astuple(error)])


def load_door_errors(
    connection: Connection, room_id: int, start_time: float, end_time: float
) -> list[DoorError]:
    rows = connection.execute(
        "SELECT time, imbalance FROM door_errors WHERE room = ? AND time >= ? AND time < ? "
        "ORDER BY time",
        [room_id, start_time, end_time],
    )
    return [DoorError(*row) for row in rows]
