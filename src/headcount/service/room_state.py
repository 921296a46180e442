"""A room's current state, combined from its cameras' latest readings."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from headcount.core.events import Crossing, Stay
from headcount.core.reading import Reading
from headcount.service.camera_worker import (
    STARTING,
    CameraSnapshot,
    CameraWorker,
    create_unknown_reading,
)
from headcount.service.config.rooms import RoomConfig
from headcount.service.door_count import Coverage, DoorCount
from headcount.service.room_counter import RoomCounter
from headcount.service.state_types import CameraState, DoorState, LineState, RoomState, ZoneDetails
from headcount.service.storage.intervals import ROOM_SERIES, SeriesKey

POLL_INTERVAL_SECONDS = 0.1  # how often an output reads the rooms' state
_STAY_STEP_SECONDS = 10  # an ongoing dwell time would change the state at every reading
_STOPPED_SNAPSHOT = CameraSnapshot(create_unknown_reading("the service has stopped"))


class LiveRoom:
    """One configuration of a room. Changing the room creates a new object with the same ID."""

    def __init__(
        self, config: RoomConfig, room_id: int, cameras: list[CameraWorker], counter: RoomCounter
    ) -> None:
        self.config, self.room_id, self.cameras, self.counter = config, room_id, cameras, counter
        self.name, self.ventilation = config.name, config.ventilation

    @property
    def is_starting(self) -> bool:
        """Whether a camera has yet to give its first reading, and none has failed."""
        problems = {camera.get_snapshot().reading.problem for camera in self.cameras}
        return problems - {None} == {STARTING}

    @property
    def has_lines_or_zones(self) -> bool:
        return any(
            camera_worker.camera_zones.zones.lines or camera_worker.camera_zones.zones.zones
            for camera_worker in self.cameras
        )

    @property
    def door_names(self) -> list[str]:
        """The lines that are the room's entrances."""
        return self.config.door_names or list(self._list_cameras_by_name("lines"))

    def take_events(self) -> list[Crossing | Stay]:
        """Remove and return the cameras' crossings and finished stays."""
        events: list[Crossing | Stay] = []
        for camera in self.cameras:
            while camera.events:
                event = camera.events.popleft()
                if isinstance(event, Crossing):
                    counting_cameras = self._list_cameras_by_name("lines").get(event.line)
                else:
                    counting_cameras = self._list_cameras_by_name("zones").get(event.zone)
                # A line or zone that was just removed can still have its last events.
                if counting_cameras is None or camera in counting_cameras:
                    events.append(event)
        return sorted(events, key=lambda event: event.time if isinstance(event, Crossing) else 0)

    def get_door_coverage(self, monotonic_to_unix_offset: float) -> Coverage | None:
        """Return the latest period in which all doors were observed, in Unix seconds."""
        cameras_by_line, periods = self._list_cameras_by_name("lines"), []
        for name in self.door_names:
            if name not in cameras_by_line:
                return None
            for camera in cameras_by_line[name]:
                if camera.coverage is None:
                    return None
                periods.append(camera.coverage)
        if not periods:
            return None
        return Coverage(
            max(period.start_time for period in periods) + monotonic_to_unix_offset,
            min(period.end_time for period in periods) + monotonic_to_unix_offset,
        )

    def get_state(self, is_stopped: bool = False) -> RoomState:
        """With `is_stopped`, return the state that outputs publish when the service ends."""
        snapshots = [
            _STOPPED_SNAPSHOT if is_stopped else camera_worker.get_snapshot()
            for camera_worker in self.cameras
        ]
        readings = [snapshot.reading for snapshot in snapshots]
        cameras = [
            CameraState(camera.name, reading.heads, reading.occupancy, reading.problem)
            for camera, reading in zip(self.cameras, readings, strict=True)
        ]
        problems = [
            f"camera {camera.name}: {camera.problem}" if len(cameras) > 1 else camera.problem
            for camera in cameras
            if camera.problem
        ]
        occupancy = self._combine_counts([camera.occupancy for camera in cameras])
        zone_counts = self._combine_zone_counts(readings)
        if occupancy is None:
            zone_counts = dict.fromkeys(zone_counts)
        frame_time = None if problems else _convert_oldest_arrival_time(snapshots)
        doors = None
        if self.config.counts_from_doors:
            door_count = self.counter.door_count or DoorCount(0, 0)
            doors = self._build_door_state(door_count)
            problems = problems or self._list_door_problems(door_count)
            occupancy = None if problems else door_count.occupancy
        warning = max(reading.warning or "" for reading in readings) or None
        airflow = design_airflow = None
        if self.ventilation:
            design_airflow = round(self.ventilation.compute_airflow(None), 2)
            airflow = round(self.ventilation.compute_airflow(occupancy), 2)
            if warning:  # the count may be far too low
                airflow = max(airflow, design_airflow)
        return RoomState(
            name=self.name,
            number=self.room_id,
            occupancy=occupancy,
            occupied=None if occupancy is None else occupancy > 0,
            zones=zone_counts,
            problem="; ".join(problems) or None,
            warning=warning,
            time=frame_time,
            outdoor_air_l_s=airflow,
            design_air_l_s=design_airflow,
            cameras=cameras,
            history=self.config.record_history,
            capacity=self.config.capacity,
            full=self._is_full(ROOM_SERIES, occupancy, self.config.capacity),
            lines=self._build_line_states(is_stopped),
            zone_details={
                name: self._build_zone_details(name, count, readings)
                for name, count in zone_counts.items()
            },
            doors=doors,
        )

    def _is_full(self, key: SeriesKey, occupancy: int | None, capacity: int | None) -> bool | None:
        latch = self.counter.capacity_latches[key]
        return latch.is_full(occupancy, capacity, self.config.capacity_margin)

    def _list_cameras_by_name(
        self, kind: Literal["lines", "zones"]
    ) -> dict[str, list[CameraWorker]]:
        """Return whose events count for each line or zone: with overlapping views, the first's."""
        cameras_by_name: dict[str, list[CameraWorker]] = {}
        for camera in self.cameras:
            zones = camera.camera_zones.zones
            for shape in zones.lines if kind == "lines" else zones.zones:
                if shape.name not in cameras_by_name or self.config.view_mode != "overlap":
                    cameras_by_name.setdefault(shape.name, []).append(camera)
        return cameras_by_name

    def _build_line_states(self, is_stopped: bool) -> dict[str, LineState]:
        totals, states = self.counter.totals, dict[str, LineState]()
        for name, cameras in self._list_cameras_by_name("lines").items():
            series, today = totals.series.get(SeriesKey("line", name)), totals.lines_today.get(name)
            states[name] = {
                "in": series.in_total if series else 0,
                "out": series.out_total if series else 0,
                "in_today": today["in"] or 0 if today else 0,
                "out_today": today["out"] or 0 if today else 0,
                "counting": not is_stopped
                and all(camera_worker.is_counting_crossings for camera_worker in cameras),
            }
        return states

    def _build_zone_details(
        self, name: str, occupancy: int | None, readings: list[Reading]
    ) -> ZoneDetails:
        key, totals = SeriesKey("zone", name), self.counter.totals
        series, today = totals.series.get(key), totals.zones_today.get(name)
        zones = [
            z
            for camera_worker in self.cameras
            for z in camera_worker.camera_zones.zones.zones
            if z.name == name
        ]
        capacity = next((zone.capacity for zone in zones if zone.capacity), None)
        areas = [zone.area_m2 for zone in zones if zone.area_m2]
        if self.config.view_mode == "overlap":
            area_m2 = max(areas, default=None)
        else:  # a partial sum would overstate the density
            area_m2 = sum(areas) if areas and len(areas) == len(zones) else None
        stays = (
            dwell_seconds
            for camera_reading in readings
            if name in camera_reading.dwell
            for dwell_seconds in camera_reading.dwell[name].present
        )
        max_dwell_seconds = int(max(stays, default=0) // _STAY_STEP_SECONDS) * _STAY_STEP_SECONDS
        return ZoneDetails(
            capacity=capacity,
            full=self._is_full(key, occupancy, capacity),
            area_m2=area_m2,
            longest_stay_s=None if occupancy is None else max_dwell_seconds,
            stays=series.stay_total if series else 0,
            stays_today=today.stays if today else 0,
            median_stay_s=today.median_stay_s if today else None,
            p90_stay_s=today.p90_stay_s if today else None,
        )

    def _build_door_state(self, count: DoorCount) -> DoorState:
        return {
            "reset_at": f"{self.config.reset_time:%H:%M}",
            "in": count.in_count,
            "out": count.out_count,
            "imbalance": count.imbalance,
            "unmatched_exits": count.unmatched_exits,
            "error": count.previous_imbalance,
            "needs_count": count.occupancy is None,
        }

    def _list_door_problems(self, count: DoorCount) -> list[str]:
        line_names = self._list_cameras_by_name("lines")
        if not line_names:
            return ["occupancy from doors needs a line; draw one across each entrance"]
        if missing_names := [name for name in self.door_names if name not in line_names]:
            return [f"`doors` names {missing_names}, but the room's lines are {list(line_names)}"]
        if count.occupancy is None:
            return [
                "the doors were not observed all the time; set the occupancy, or wait for the "
                f"reset at {self.config.reset_time:%H:%M}"
            ]
        return []

    def _combine_zone_counts(self, readings: list[Reading]) -> dict[str, int | None]:
        """Zones with the same name in several cameras are one zone."""
        counts_by_zone = defaultdict[str, list[int | None]](list)
        for camera, reading in zip(self.cameras, readings, strict=True):
            for zone in camera.camera_zones.zones.zones:
                counts_by_zone[zone.name].append(reading.zones.get(zone.name))
        return {name: self._combine_counts(counts) for name, counts in counts_by_zone.items()}

    def _combine_counts(self, counts: list[int | None]) -> int | None:
        known_counts = [count for count in counts if count is not None]
        if len(known_counts) < len(counts):
            return None
        return max(known_counts) if self.config.view_mode == "overlap" else sum(known_counts)


def _convert_oldest_arrival_time(snapshots: list[CameraSnapshot]) -> float:
    age_seconds = time.monotonic() - min(snapshot.arrival_time for snapshot in snapshots)
    return round(time.time() - age_seconds, 2)


class LiveRooms(Sequence[LiveRoom]):
    """The current rooms. An iteration is not affected by a concurrent `replace_rooms`."""

    def __init__(self) -> None:
        self._rooms: tuple[LiveRoom, ...] = ()

    def replace_rooms(self, rooms: Iterable[LiveRoom]) -> None:
        self._rooms = tuple(rooms)

    def __iter__(self) -> Iterator[LiveRoom]:
        return iter(self._rooms)

    def __len__(self) -> int:
        return len(self._rooms)

    def __getitem__(self, index: Any) -> Any:
        return self._rooms[index]
