"""Load test of 4 door cameras at 10 fps beside 8 room cameras at one reading a second, on Linux.

    python -m benchmarks.door_cameras people.avi [SECONDS]

The clip's first 200 frames are encoded as H.264, 640x480 at 10 fps, which every camera streams
over RTSP. Each door camera has a vertical line through the center. MediaMTX shares the cores.
"""

import sys
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

import av

from benchmarks.building import WARMUP_SECONDS, scrape_metrics, stream_clip
from test_support.cameras import PASSWORD, find_free_port, run_rtsp_server
from test_support.rooms import write_video
from test_support.service import run_service, wait_until

CAMERA_COUNTS = {"door": 4, "room": 8}
LINE_SETTING = ', zones = { lines = [{ name = "door", points = [[0.5, 0], [0.5, 1]] }] }'
PROGRAM = [sys.executable, "-m", "benchmarks.instrumented_service", "tracking"]


def encode_clip(source_path, output_path):
    with av.open(source_path) as container:
        frames = islice(container.decode(video=0), 200)
        images = [frame.to_ndarray(width=640, height=480, format="rgb24") for frame in frames]
    return str(write_video(output_path, images, rate=10))


def make_site_toml(port):
    camera = f'source = "rtsp://127.0.0.1:{port}/room", username = "admin", password = "{PASSWORD}"'
    return "".join(
        f'[[rooms]]\nname = "{kind} {index}"\n'
        f"cameras = [{{ {camera}{LINE_SETTING if kind == 'door' else ''} }}]\n"
        for kind, camera_count in CAMERA_COUNTS.items()
        for index in range(camera_count)
    )


def print_measurements(deltas, elapsed):
    def select_deltas(name):
        return {key[1:]: delta for key, delta in deltas.items() if key[0] == f"headcount_{name}"}

    for kind in CAMERA_COUNTS:
        frame_counts = select_deltas("frames_total").items()
        rates = [count / elapsed for labels, count in frame_counts if kind in " ".join(labels)]
        print(f"{kind} cameras: {min(rates):.2f} to {max(rates):.2f} frames/s")
    age_counts = select_deltas("reading_age_seconds_bucket")
    print(f"readings under 1 s old: {age_counts['1.0',] / age_counts['+Inf',]:.1%}")
    print(f"crossings: {sum(select_deltas('line_crossings_total').values()):.0f}")
    print(f"cores: {deltas['process_cpu_seconds_total',] / elapsed:.2f}")


def main(clip_path, seconds=60):
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        publish = partial(stream_clip, encode_clip(clip_path, directory / "clip.mp4"))
        with (
            run_rtsp_server(directory, port, publish),
            run_service(directory, make_site_toml(port), program=PROGRAM) as service,
        ):
            startup_cpu_seconds = scrape_metrics(service)["process_cpu_seconds_total",]
            wait_until(
                lambda: not any(room["problem"] for room in service.get("/api/rooms").json())
            )
            time.sleep(WARMUP_SECONDS)
            initial_metrics, start_time = scrape_metrics(service), time.monotonic()
            time.sleep(seconds)
            metrics, elapsed = scrape_metrics(service), time.monotonic() - start_time
        print_measurements({k: v - initial_metrics.get(k, 0) for k, v in metrics.items()}, elapsed)
        tracking_seconds = float((directory / "tracking_seconds.txt").read_text())
        cpu_seconds = metrics["process_cpu_seconds_total",] - startup_cpu_seconds
        print(f"tracking: {tracking_seconds / cpu_seconds:.1%} of the CPU time")


if __name__ == "__main__":
    main(sys.argv[1], *map(float, sys.argv[2:]))
