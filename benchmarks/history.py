"""Chart latency over a synthetic year of history, and the database's durability under SIGKILL.

    python -m benchmarks.history ROOMS KILLS

For twelve hours of every day, each room's occupancy changes about once a minute.
"""

import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, SECONDS_PER_DAY
from test_support.service import run_service, set_camera_frame

INSERT_ROLLUPS = """
    INSERT INTO quarters SELECT room, CAST(time / 900 AS INTEGER) * 900 AS start, 900,
    900 * avg(occupancy > 0), 900 * avg(occupancy), max(occupancy)
    FROM changes WHERE room = 1 GROUP BY start
"""
COLUMNS_BY_TABLE = {
    "changes": "time, occupancy",
    "quarters": "start, known_seconds, occupied_seconds, person_seconds, peak",
}


def make_site_toml(room_count, interval_seconds):
    settings = 'area_m2 = 30\nuse = "office"\ncameras = [{ source = "camera.bmp" }]\n'
    rooms = (f'[[rooms]]\nname = "{room_id}"\n{settings}' for room_id in range(1, room_count + 1))
    return f"every = {interval_seconds}\n" + "".join(rooms)


def insert_synthetic_year(database_path, room_count):
    rng, now = np.random.default_rng(0), time.time()
    timestamps = np.arange(now - 366 * SECONDS_PER_DAY, now - 60, 60)
    is_daytime = timestamps % SECONDS_PER_DAY < SECONDS_PER_DAY / 2
    is_stored = is_daytime | (timestamps % ROLLUP_SECONDS < 60)
    occupancies = rng.integers(0, 12, len(timestamps)) * is_daytime
    with closing(sqlite3.connect(database_path)) as connection, connection:
        connection.executescript("DELETE FROM changes; DELETE FROM quarters")
        changes = zip(timestamps[is_stored].tolist(), occupancies[is_stored].tolist(), strict=True)
        connection.executemany("INSERT INTO changes VALUES (1, ?, ?)", changes)
        connection.execute(INSERT_ROLLUPS)
        for table, columns in COLUMNS_BY_TABLE.items():
            connection.executemany(
                f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE room = 1",
                [[room_id] for room_id in range(2, room_count + 1)],
            )
        connection.execute("UPDATE rooms SET seen = ?", [now - 60])
    print(f"{is_stored.sum() * room_count:,} rows, {database_path.stat().st_size / 1e6:.0f} MB")


def measure_chart_latency(directory, room_count):
    site_toml = make_site_toml(room_count, interval_seconds=5)
    with run_service(directory, site_toml):
        pass  # creates the database and registers the rooms
    insert_synthetic_year(directory / "site-data/history.sqlite", room_count)
    suffixes = [f"/usage?days={days:.3g}" for days in (1 / 24, 1, 7, 30, 365)] + ["/history"]
    with run_service(directory, site_toml) as service:
        for suffix in suffixes:
            milliseconds = []
            for room_id in range(1, room_count + 1):
                start_time = time.perf_counter()
                service.get_room(str(room_id), suffix)
                milliseconds.append(1000 * (time.perf_counter() - start_time))
            median, maximum = np.median(milliseconds), max(milliseconds)
            print(f"{suffix:20} median {median:4.0f} ms, slowest {maximum:4.0f} ms")


def check_durability(directory, kill_count):
    """Four rooms alternate between known and unknown, so that a kill is likely to hit a write."""
    site_toml, served_rows = make_site_toml(4, interval_seconds=0.2), []
    for _ in range(kill_count + 1):
        with run_service(directory, site_toml) as service:
            assert service.get_room("1", "/history")[: len(served_rows)] == served_rows
            for person_count in (None, 1, None):
                set_camera_frame(directory, "camera", person_count)
                service.wait_for_occupancy("1", person_count)
                time.sleep(0.15)
                served_rows = service.get_room("1", "/history")
            set_camera_frame(directory, "camera", 1)
            time.sleep(random.uniform(0, 0.4))
            service.process.kill()
    with closing(sqlite3.connect(directory / "site-data/history.sqlite")) as connection:
        (integrity,) = connection.execute("PRAGMA integrity_check").fetchone()
    print(f"After {kill_count} kills, all {len(served_rows)} served rows exist; file {integrity}")


if __name__ == "__main__":
    benchmarks = (measure_chart_latency, check_durability)
    for run_benchmark, size in zip(benchmarks, sys.argv[1:], strict=True):
        with tempfile.TemporaryDirectory() as directory_name:
            set_camera_frame(Path(directory_name), "camera", None)
            run_benchmark(Path(directory_name), int(size))
