"""Time and memory measurement shared by the benchmarks. Linux only."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import av

# A child's peak RSS starts at its parent's, so a small wrapper process starts the command.
_WRAPPER_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ProcessMeasurement(NamedTuple):
    seconds: float
    peak_megabytes: float
    stdout_lines: list[str]


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall-clock duration of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_process(
    *command: object, working_directory: Path | str | None = None
) -> ProcessMeasurement:
    """Run `command` to completion. If it fails, exit with its standard error."""
    result = subprocess.run(
        [sys.executable, "-c", _WRAPPER_SCRIPT, *map(str, command)],
        cwd=working_directory,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    *stdout_lines, measurement_line = result.stdout.splitlines()
    seconds, peak_kibibytes = map(float, measurement_line.split())
    return ProcessMeasurement(seconds, peak_kibibytes * 1024 / 1e6, stdout_lines)


def write_looped_video(clip_path: Path | str, min_frame_count: int, output_path: Path) -> None:
    """Concatenate copies of a clip, without re-encoding, to at least `min_frame_count` frames."""
    with av.open(clip_path) as input_container, av.open(output_path, "w") as output_container:
        input_stream = input_container.streams.video[0]
        output_stream = output_container.add_stream_from_template(input_stream)
        frame_count = timestamp_offset = 0
        while frame_count < min_frame_count:
            input_container.seek(0)
            for packet in input_container.demux(input_stream):
                if packet.size:
                    packet.pts += timestamp_offset
                    packet.dts += timestamp_offset
                    packet.stream = output_stream
                    output_container.mux(packet)
                    frame_count += 1
            timestamp_offset += input_stream.duration
