"""Metrics in Prometheus's text format."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from headcount import __version__
from headcount.analytics.ventilation import LITERS_PER_CUBIC_METER
from headcount.service.room_state import LiveRoom
from headcount.service.state_types import RoomState

# By metric name: its help text, and the function that gives its value or None for no sample.
_ROOM_GAUGES: dict[str, tuple[str, Callable[[RoomState], float | None]]] = {
    "room_known": ("1 if the occupancy is known.", lambda state: state.occupancy is not None),
    "room_occupants": ("People in the room; absent while unknown.", lambda state: state.occupancy),
    "room_occupied": ("1 if occupied; absent while unknown.", lambda state: state.occupied),
    "room_capacity": ("The configured capacity.", lambda state: state.capacity),
    "room_full": ("1 if at capacity; absent while unknown.", lambda state: state.full),
    "room_door_imbalance": (
        "Entries minus exits since the daily reset.",
        lambda state: state.doors["imbalance"] if state.doors else None,
    ),
    "room_door_error": (
        "Entries minus exits at the last daily reset; absent if that day had a gap.",
        lambda state: state.doors["error"] if state.doors else None,
    ),
    "room_too_dense": (
        "1 if the crowd is too dense for the model.",
        lambda state: state.warning is not None,
    ),
    "room_outdoor_air_cubic_meters_per_second": (
        "Outdoor airflow demand.",
        lambda state: state.outdoor_air_l_s and state.outdoor_air_l_s / LITERS_PER_CUBIC_METER,
    ),
}
# By metric name: its help text, and the field of `ZoneDetails`.
_ZONE_GAUGES = {
    "zone_capacity": ("The configured capacity.", "capacity"),
    "zone_full": ("1 if at capacity; absent while unknown.", "full"),
    "zone_longest_stay_seconds": ("The longest present stay.", "longest_stay_s"),
    "zone_median_stay_seconds": ("Median of today's finished stays.", "median_stay_s"),
    "zone_p90_stay_seconds": ("90th percentile of today's finished stays.", "p90_stay_s"),
}


class PrometheusMetrics:
    def __init__(
        self, rooms: Sequence[LiveRoom], get_output_status: Callable[[], Mapping[str, bool]]
    ) -> None:
        """`get_output_status` returns whether each output is healthy, by its name."""
        self._rooms = rooms
        self._get_output_status = get_output_status
        self._registry = CollectorRegistry()
        self.reading_age_histogram = Histogram(
            "headcount_reading_age_seconds",
            "Latency from a frame's arrival to its reading.",
            buckets=(0.1, 0.25, 0.5, 1, 2, 5, 10),
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def render_text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yield the current metrics, as the registry's collector interface requires."""
        build_info = _create_gauge("build_info", "The running version.", "version")
        build_info.add_metric([__version__], 1)
        output_up = _create_gauge("output_up", "1 if delivery is confirmed.", "output")
        for output_name, is_healthy in self._get_output_status().items():
            output_up.add_metric([output_name], is_healthy)
        rooms = tuple(self._rooms)
        yield from (build_info, output_up)
        states = [room.get_state() for room in rooms]
        yield from _collect_room_metrics(states)
        yield from _collect_zone_metrics(states)
        yield from _collect_line_metrics(states)
        yield from _collect_camera_metrics(rooms)


def _collect_room_metrics(states: Sequence[RoomState]) -> Iterator[Metric]:
    for metric_name, (help_text, get_value) in _ROOM_GAUGES.items():
        gauge = _create_gauge(metric_name, help_text, "room")
        for state in states:
            if (value := get_value(state)) is not None:
                gauge.add_metric([state.name], value)
        yield gauge


def _collect_zone_metrics(states: Sequence[RoomState]) -> Iterator[Metric]:
    gauge = _create_gauge("zone_occupants", "People; absent while unknown.", "room", "zone")
    for state in states:
        for zone_name, occupancy in state.zones.items():
            if occupancy is not None:
                gauge.add_metric([state.name, zone_name], occupancy)
    yield gauge
    zones = {
        (room_state.name, name): details
        for room_state in states
        for name, details in room_state.zone_details.items()
    }
    for metric_name, (help_text, field) in _ZONE_GAUGES.items():
        gauge = _create_gauge(metric_name, help_text, "room", "zone")
        for labels, details in zones.items():
            if (value := getattr(details, field)) is not None:
                gauge.add_metric(labels, value)
        yield gauge
    stays = CounterMetricFamily("headcount_zone_stays", "Finished stays.", labels=("room", "zone"))
    for labels, details in zones.items():
        stays.add_metric(labels, details.stays)
    yield stays


def _collect_line_metrics(states: Sequence[RoomState]) -> list[Metric]:
    counting = _create_gauge("line_counting", "1 while the line is observed.", "room", "line")
    crossings = CounterMetricFamily(
        "headcount_line_crossings", "People who crossed.", labels=("room", "line", "direction")
    )
    for state in states:
        for name, line in state.lines.items():
            counting.add_metric([state.name, name], line["counting"])
            crossings.add_metric([state.name, name, "in"], line["in"])
            crossings.add_metric([state.name, name, "out"], line["out"])
    return [counting, crossings]


def _collect_camera_metrics(rooms: Sequence[LiveRoom]) -> list[Metric]:
    label_names = ("room", "camera")
    camera_up = _create_gauge("camera_up", "1 if the camera gives usable frames.", *label_names)
    last_frame_time = _create_gauge(
        "last_frame_timestamp_seconds", "Arrival time of the latest frame read.", *label_names
    )
    frame_count = CounterMetricFamily("headcount_frames", "Frames processed.", labels=label_names)
    monotonic_to_unix_offset = time.time() - time.monotonic()
    for room in rooms:
        for camera in room.cameras:
            labels, snapshot = (room.name, camera.name), camera.get_snapshot()
            is_up = snapshot.reading.problem is None
            camera_up.add_metric(labels, is_up)
            frame_count.add_metric(labels, camera.reading_count)
            if is_up:
                last_frame_time.add_metric(labels, snapshot.arrival_time + monotonic_to_unix_offset)
    return [camera_up, last_frame_time, frame_count]


def _create_gauge(name: str, help_text: str, *label_names: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"headcount_{name}", help_text, labels=label_names)
