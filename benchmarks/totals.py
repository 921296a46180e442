"""Charts and the report over a synthetic year of totals, and the totals' durability under SIGKILL.

    python -m benchmarks.totals year ROOMS [REPORT.html]
    python -m benchmarks.totals kills KILLS

In the year, every room has one line and one zone, observed all day and busy for twelve hours.
"""

import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from headcount.service.storage.occupancy_history import ROLLUP_SECONDS, SECONDS_PER_DAY
from headcount.service.storage.spot_checks import insert_spot_check
from headcount.service.storage.stay_histogram import add_to_histogram, compute_bin_index
from test_support.doors import make_door_site_toml, make_marker_image, make_walk_frames
from test_support.paths import HEADCOUNT_COMMAND
from test_support.rooms import write_video
from test_support.service import InProcessClient, create_runtime, run_service, wait_until

PROGRAM = [sys.executable, "-m", "benchmarks.instrumented_service", "crossings"]
ROOM_SETTINGS = (
    'capacity = 12\narea_m2 = 30\nuse = "conference"\ncameras = [{ source = "a.bmp" }]\n'
)


def generate_year_rows(rng):
    """Return the rows of one room, one line and one zone, without their first column."""
    end_time = int(time.time()) // ROLLUP_SECONDS * ROLLUP_SECONDS
    room_rows, line_rows, zone_rows = [], [], []
    for start in range(end_time - 372 * SECONDS_PER_DAY, end_time, ROLLUP_SECONDS):
        activity = max(0, -np.cos(2 * np.pi * start / SECONDS_PER_DAY))
        mean, counts = 8 * activity * rng.random(), rng.poisson(30 * activity, 3).tolist()
        stays, peak = rng.lognormal(4.5, 0.7, counts[2]).tolist(), int(np.ceil(1.5 * mean))
        histogram = add_to_histogram(None, Counter(map(compute_bin_index, stays))) or None
        room_rows.append((start, 900, 900 * min(mean, 1), 900 * mean, peak))
        line_rows.append((start, 900, 0, 0, 0, *counts[:2], 0, 0, None))
        zone_rows.append((start, 900, 900 * mean, 0, peak, 0, 0, len(stays), sum(stays), histogram))
    return room_rows, line_rows, zone_rows


def insert_year(database, room_count):
    room_rows, line_rows, zone_rows = generate_year_rows(np.random.default_rng(0))
    with database.open_transaction() as connection:
        for room_id in range(1, room_count + 1):
            connection.executemany(f"INSERT INTO quarters VALUES ({room_id}{', ?' * 5})", room_rows)
            insert_spot_check(connection, room_id, time.time(), count=5, occupancy=4)
            for kind, name, rows in (("line", "door", line_rows), ("zone", "Queue", zone_rows)):
                statement = "INSERT INTO series VALUES (NULL, ?, ?, ?, NULL, 0, 0, 0)"
                series_id = connection.execute(statement, [room_id, kind, name]).lastrowid
                connection.executemany(
                    f"INSERT INTO intervals VALUES ({series_id}{', ?' * 10})", rows
                )


def measure_year(directory, room_count, report_path="report.html"):
    rooms = (f'[[rooms]]\nname = "Room {i + 1}"\n{ROOM_SETTINGS}' for i in range(room_count))
    runtime = create_runtime(directory, 'timezone = "Europe/Oslo"\n' + "".join(rooms))
    with closing(runtime.database):
        insert_year(runtime.database, room_count)
        print(f"Database: {runtime.database.path.stat().st_size / 1e6:.0f} MB")
        client = InProcessClient(runtime)
        client.get_room("Room 1")  # builds the routes
        for suffix in (f"/{chart}?days={d}" for chart in ("usage", "totals") for d in (7, 30, 365)):
            milliseconds = []
            for room in runtime.rooms[::5]:
                start_time = time.process_time()
                client.get_room(room.name, suffix)
                milliseconds.append(1000 * (time.process_time() - start_time))
            median, maximum = np.median(milliseconds), max(milliseconds)
            print(f"{suffix:18} CPU: median {median:.0f} ms, slowest {maximum:.0f} ms")
    for days in (7, 365):
        start_time, initial_cpu_seconds = time.monotonic(), get_child_cpu_seconds()
        options = ["--days", str(days), "--out", directory / report_path]
        subprocess.run(
            [*HEADCOUNT_COMMAND, "report", directory / "site.toml", *options], check=True
        )
        cpu_seconds = get_child_cpu_seconds() - initial_cpu_seconds
        elapsed = time.monotonic() - start_time
        print(f"report --days {days}: CPU {cpu_seconds:.1f} s, elapsed {elapsed:.1f} s")


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def get_crossing_count(service):
    line = service.get_room("Shop")["lines"]["door"]
    return line["in"] + line["out"]


def count_stored_crossings(directory):
    with closing(sqlite3.connect(directory / "site-data/history.sqlite")) as connection:
        return connection.execute("SELECT total(in_count + out_count) FROM intervals").fetchone()[0]


def wait_for_crossings(service, min_count):
    wait_until(lambda: get_crossing_count(service) >= min_count)


def check_durability(directory, kill_count):
    """Kill the service while people cross: at a random time, or as soon as a total is served."""
    frames = make_walk_frames("in", 4) + make_walk_frames("out", 4)
    write_video(directory / "a.mp4", list(map(make_marker_image, frames * 20)), rate=10)
    site_toml = make_door_site_toml(source="a.mp4")
    served_count = stored_count = lost_count = duplicate_count = 0
    for kill_index in range(kill_count):
        with run_service(directory, site_toml, program=PROGRAM) as service:
            lost_count += max(0, served_count - get_crossing_count(service))
            wait_for_crossings(service, stored_count + 4)
            time.sleep(random.uniform(0, 1) if kill_index % 2 else 0)
            served_count = get_crossing_count(service)
            service.process.kill()
        assert "internal" not in service.log_path.read_text()
        max_count = stored_count + (directory / "crossings.log").stat().st_size
        stored_count = count_stored_crossings(directory)
        lost_count += max(0, served_count - stored_count)
        duplicate_count += max(0, max(served_count, stored_count) - max_count)
    print(
        f"After {kill_count} kills: {stored_count:.0f} crossings stored, {lost_count:.0f} served "
        f"and then lost, {duplicate_count:.0f} counted twice"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        run_benchmark = {"year": measure_year, "kills": check_durability}[sys.argv[1]]
        run_benchmark(Path(directory_name), int(sys.argv[2]), *sys.argv[3:])
