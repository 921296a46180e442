"""Load test of `headcount serve` with RTSP cameras, on Linux, using MediaMTX and Mosquitto.

    python -m benchmarks.building busy.mp4 CAMERAS MINUTES [OUTAGES]

Every camera streams the clip without re-encoding it; the clip must always show a person. An outage
stops the cameras and the broker for 20 s. Their servers share the service's cores.
"""

import re
import sys
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import av
from prometheus_client.parser import text_string_to_metric_families

from test_support.cameras import PASSWORD, find_free_port, run_rtsp_server
from test_support.service import run_broker, run_service, wait_until

OUTAGE_SECONDS = 20
WARMUP_SECONDS = 5
KIB_PER_MB = 10**6 / 1024


def stream_clip(clip_path, container, stop_event):
    with av.open(clip_path) as source:
        input_stream, start_time = source.streams.video[0], time.monotonic()
        output_stream = container.add_stream_from_template(input_stream)
        for offset in count(0, input_stream.duration):
            source.seek(0)
            for packet in (packet for packet in source.demux(input_stream) if packet.size):
                packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                due_time = start_time + packet.dts * input_stream.time_base
                if stop_event.wait(due_time - time.monotonic()):
                    return
                packet.stream = output_stream
                container.mux(packet)


def scrape_metrics(service):
    """Return each sample's value, keyed by its name followed by its label values."""
    families = text_string_to_metric_families(service.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def read_process_status(process_id, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())[1])


def print_measurements(service, duration):
    """Measure `duration` seconds in which the cameras and the broker are up."""
    initial_metrics, start_time, unknown_flags = scrape_metrics(service), time.monotonic(), []
    while time.monotonic() < start_time + duration:
        time.sleep(1)
        rooms = service.get("/api/rooms").json()
        unknown_flags.append(any(room["occupancy"] is None for room in rooms))
    metrics, elapsed = scrape_metrics(service), time.monotonic() - start_time
    deltas = {key: value - initial_metrics.get(key, 0) for key, value in metrics.items()}
    rates = [delta / elapsed for key, delta in deltas.items() if key[0] == "headcount_frames_total"]
    age_counts = {key[1]: n for key, n in deltas.items() if key[0].endswith("age_seconds_bucket")}
    age_summary = ", ".join(
        f"{age_counts[bound] / age_counts['+Inf']:.1%} under {bound} s"
        for bound in ("0.5", "1.0", "5.0")
    )
    memory_kib, peak_memory_kib, thread_count = (
        read_process_status(service.process.pid, key) for key in ("VmRSS", "VmHWM", "Threads")
    )
    print(
        f"{min(rates):.2f} to {max(rates):.2f} readings/s; {age_summary};",
        f"unknown in {sum(unknown_flags)} of {len(unknown_flags)} polls;",
        f"{deltas['process_cpu_seconds_total',] / elapsed:.2f} cores;",
        f"{memory_kib / KIB_PER_MB:.0f} MB (peak {peak_memory_kib / KIB_PER_MB:.0f}),",
        f"{thread_count} threads, {metrics['process_open_fds',]:.0f} descriptors",
        flush=True,
    )


def main(clip_path, camera_count, minutes, outage_count=0):
    rtsp_port, mqtt_port = find_free_port(), find_free_port()
    source = f"rtsp://127.0.0.1:{rtsp_port}/room"
    camera = f'source = "{source}", username = "admin", password = "{PASSWORD}"'
    room_names = [str(index) for index in range(camera_count)]
    site_toml = f'[mqtt]\nhost = "127.0.0.1"\nport = {mqtt_port}\n' + "".join(
        f'[[rooms]]\nname = "{name}"\ncameras = [{{ {camera} }}]\n' for name in room_names
    )
    period_seconds = (60 * minutes - OUTAGE_SECONDS * outage_count) / (outage_count + 1)
    with (
        tempfile.TemporaryDirectory() as directory_name,
        run_service(
            directory := Path(directory_name), site_toml, use_fake_predictor=False
        ) as service,
    ):
        for period_index in range(outage_count + 1):
            time.sleep(OUTAGE_SECONDS if period_index else 0)
            with (
                run_broker(directory, mqtt_port),
                run_rtsp_server(directory, rtsp_port, partial(stream_clip, clip_path)),
            ):
                start_time = time.monotonic()
                wait_until(lambda: service.get("/healthz").json()["status"] == "ok")
                print(f"All up after {time.monotonic() - start_time:.1f} s: ", end="")
                time.sleep(WARMUP_SECONDS)
                print_measurements(service, period_seconds)
                advice = service.get("/healthz").json()["advice"]
        empty_count = sum(service.get_occupancy_history(name).count(0) for name in room_names)
        print(f"Rows with occupancy 0: {empty_count}", *advice, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), *map(int, sys.argv[4:]))
