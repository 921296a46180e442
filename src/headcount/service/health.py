"""The problems and advice that `/healthz` reports."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from headcount.service.camera_worker import STARTING, CameraSnapshot
from headcount.service.room_state import LiveRoom

_MAX_INTERVAL_RATIO = 1.5  # measured interval between readings over the configured one
_MAX_LINE_INTERVAL_SECONDS = 0.25  # 5 frames a second, with a margin for jitter
_MAX_USEFUL_PIXEL_COUNT = 4_000_000  # well above the model's input size


class Output(Protocol):
    """A consumer of the rooms' state, which runs in its own thread."""

    name: str
    error_message: str | None  # None while delivery succeeds

    def run(self, stop_event: threading.Event) -> None:
        """Deliver until `stop_event` is set. If this raises, it is called again."""


def list_problems(rooms: Sequence[LiveRoom], outputs: Iterable[Output]) -> list[str]:
    """List why anything is not being counted, stored or delivered."""
    problems = [
        f"{label}: {snapshot.reading.problem}"
        for label, snapshot in _iterate_snapshots(rooms)
        if snapshot.reading.problem not in (None, STARTING)
    ]
    for state in (room.get_state() for room in rooms if room.config.counts_from_doors):
        if state.problem and not any(camera.problem for camera in state.cameras):
            problems.append(f"{state.name}: {state.problem}")
    return problems + [
        f"{output.name}: {output.error_message}" for output in outputs if output.error_message
    ]


def list_camera_advice(rooms: Sequence[LiveRoom], interval_seconds: float) -> list[str]:
    """List conditions that make the counts slow or too low without making them unknown."""
    advice, max_interval = [], 0.0
    for label, snapshot in _iterate_snapshots(rooms):
        people = snapshot.reading.people
        pixel_count = 0 if people is None else people.width * people.height
        if snapshot.is_decoder_overloaded or pixel_count > _MAX_USEFUL_PIXEL_COUNT:
            advice.append(
                f"{label}: the resolution is much higher than counting needs; "
                "use the camera's substream"
            )
        if snapshot.reading.warning:
            advice.append(f"{label}: {snapshot.reading.warning}")
        max_interval = max(max_interval, snapshot.interval_seconds)
    for room in rooms:
        for camera in room.cameras:
            frame_interval = camera.get_snapshot().interval_seconds
            if camera.camera_zones.zones.lines and frame_interval > _MAX_LINE_INTERVAL_SECONDS:
                advice.append(
                    f"{room.name}, camera {camera.name}: lines need at least 5 frames a second, "
                    f"got {1 / frame_interval:.1f}; raise its frame rate, or use more cores"
                )
    if max_interval > _MAX_INTERVAL_RATIO * interval_seconds:
        advice.append(
            f"readings are up to {max_interval:.1f} s apart, expected {interval_seconds:g} s; "
            "use substreams, fewer cameras or more cores"
        )
    return advice


def _iterate_snapshots(rooms: Iterable[LiveRoom]) -> Iterator[tuple[str, CameraSnapshot]]:
    for room in rooms:
        for camera in room.cameras:
            yield f"{room.name}, camera {camera.name}", camera.get_snapshot()
