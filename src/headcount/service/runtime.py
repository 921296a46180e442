"""The running service: its rooms, its outputs, and their threads."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from headcount.analytics.zones import Zones
from headcount.inference.predictor import Predictor
from headcount.service.camera_worker import CameraWorker, InferenceContext
from headcount.service.config.rooms import RoomConfig
from headcount.service.config.schema import SiteConfig
from headcount.service.health import Output, list_camera_advice
from headcount.service.integrations.bacnet import BacnetDevice
from headcount.service.integrations.mqtt import MqttPublisher
from headcount.service.integrations.prometheus import PrometheusMetrics
from headcount.service.integrations.webhook import WebhookNotifier
from headcount.service.room_state import LiveRoom, LiveRooms
from headcount.service.storage.database import Database
from headcount.service.storage.recorder import Recorder
from headcount.service.storage.room_registry import register_rooms
from headcount.service.storage.totals_recorder import TotalsRecorder
from headcount.service.storage.zone_store import CameraZones, load_camera_zones, save_drawing

logger = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 8.0
_OUTPUT_RETRY_SECONDS = 5.0


class ServiceRuntime:
    def __init__(
        self,
        site: SiteConfig,
        predictor: Predictor | None,
        data_directory: Path | None,
        thread_count: int,
    ) -> None:
        """Without a predictor and a data directory, the runtime cannot have rooms."""
        self.site, self.rooms, self.outputs = site, LiveRooms(), list[Output]()
        self.metrics = PrometheusMetrics(self.rooms, self._get_output_status)
        self.stop_event = threading.Event()
        self.config_lock = threading.RLock()  # held while rooms or zones change
        self._executor = ThreadPoolExecutor(thread_count, "inference")
        self._threads: list[threading.Thread] = []
        self._is_running = False
        self._recorder: Recorder | None = None
        if predictor is None or data_directory is None:
            return
        self.database = Database(data_directory)
        self._context = InferenceContext(
            predictor,
            self._executor,
            site.interval_seconds,
            site.web.camera_views,
            self.metrics.reading_age_histogram.observe,
        )
        self.totals_recorder = TotalsRecorder(self.database, self.rooms, site.timezone)
        self.apply_config(site)
        self._recorder = Recorder(self.database, self.rooms, site.history_days)
        self.outputs += [self._recorder, self.totals_recorder]
        if site.mqtt:
            installation_name = site.mqtt.installation_name or self.database.installation_name
            self.outputs.append(MqttPublisher(site.mqtt, installation_name, self.rooms))
        if site.bacnet:
            self.outputs.append(BacnetDevice(site.bacnet, self.rooms))
        if site.webhook:
            self.outputs.append(WebhookNotifier(site.webhook, self.rooms))

    @contextmanager
    def run_workers(self) -> Iterator[None]:
        """Run the cameras and outputs for the duration of the block."""
        with self.config_lock:
            self._is_running = True
            for output in self.outputs:
                self._start_thread(partial(self._run_output, output))
            self._start_cameras(self._list_cameras())
        try:
            yield
        finally:
            self.stop_event.set()
            with self.config_lock:
                self._is_running = False
                for camera in self._list_cameras():
                    camera.request_stop()
            deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
            for thread in self._threads:
                thread.join(max(0, deadline - time.monotonic()))
            self._executor.shutdown()
            if self._recorder:  # after the cameras, which deliver their pending events as they stop
                self.totals_recorder.flush_totals()

    def apply_config(self, site: SiteConfig) -> None:
        """Add, change and remove rooms and cameras. Unchanged cameras keep running.

        Raises:
            HeadcountError: The rooms cannot be registered. Nothing has changed.
        """
        with self.config_lock:
            with self.database.open_transaction() as connection:
                room_ids = register_rooms(connection, site.rooms)
                configs = dict(zip(room_ids, site.rooms, strict=True))
                zones_by_room = {
                    room_id: [
                        load_camera_zones(connection, room_id, config, index)
                        for index in range(len(config.cameras))
                    ]
                    for room_id, config in configs.items()
                }
            previous_cameras = set(self._list_cameras())
            previous_rooms = {room.room_id: room for room in self.rooms}
            self.rooms.replace_rooms(
                self._build_room(
                    room_id, config, zones_by_room[room_id], previous_rooms.get(room_id)
                )
                for room_id, config in configs.items()
            )
            self.site, cameras = site, self._list_cameras()
            self._context.keep_view_images = site.web.camera_views
            for camera in previous_cameras.difference(cameras):
                camera.request_stop()
            if self._is_running:
                self._start_cameras(
                    [
                        camera_worker
                        for camera_worker in cameras
                        if camera_worker not in previous_cameras
                    ]
                )

    def save_zones(self, room: LiveRoom, camera_index: int, zones: Zones | None) -> CameraZones:
        """Store a camera's drawing and apply it. `zones=None` reverts to the site file's zones."""
        with self.config_lock:
            with self.database.open_transaction() as connection:
                save_drawing(connection, room.room_id, room.config, camera_index, zones)
                saved_zones = load_camera_zones(connection, room.room_id, room.config, camera_index)
            room.cameras[camera_index].set_zones(saved_zones)
        return saved_zones

    def create_preview_worker(self, room: RoomConfig) -> CameraWorker:
        """Return a worker, not yet started, whose readings reach no output and no storage."""
        context = replace(
            self._context, keep_view_images=True, observe_reading_age=lambda age_seconds: None
        )
        return CameraWorker(room, 0, CameraZones(Zones(), is_confirmed=True, version=""), context)

    def list_advice(self) -> list[str]:
        history_advice = self._recorder.advice if self._recorder else []
        return list_camera_advice(self.rooms, self.site.interval_seconds) + history_advice

    def _build_room(
        self,
        room_id: int,
        config: RoomConfig,
        zones_by_camera: list[CameraZones],
        previous_room: LiveRoom | None,
    ) -> LiveRoom:
        if previous_room and previous_room.config == config:
            return previous_room
        unused_cameras, cameras = list(previous_room.cameras) if previous_room else [], []
        for index, camera_zones in enumerate(zones_by_camera):
            camera = next(
                (
                    camera_worker
                    for camera_worker in unused_cameras
                    if camera_worker.is_reusable_for(config, index)
                ),
                None,
            )
            if camera is None:
                camera = CameraWorker(config, index, camera_zones, self._context)
            else:
                unused_cameras.remove(camera)
                camera.set_position(config, index)
                if camera.camera_zones != camera_zones:
                    camera.set_zones(camera_zones)
            cameras.append(camera)
        return LiveRoom(config, room_id, cameras, self.totals_recorder.get_counter(room_id, config))

    def _list_cameras(self) -> list[CameraWorker]:
        return [camera for room in self.rooms for camera in room.cameras]

    def _start_cameras(self, cameras: list[CameraWorker]) -> None:
        """Stagger the cameras over one interval, so that they rarely queue for inference."""
        for index, camera in enumerate(cameras):
            delay_seconds = self.site.interval_seconds * index / len(cameras)
            self._start_thread(partial(camera.run, delay_seconds))

    def _start_thread(self, target: Callable[[], None]) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(threading.Thread(target=target, daemon=True))
        self._threads[-1].start()

    def _get_output_status(self) -> dict[str, bool]:
        return {output.name: output.error_message is None for output in self.outputs}

    def _run_output(self, output: Output) -> None:
        while not self.stop_event.is_set():
            try:
                output.run(self.stop_event)
            except Exception as error:
                output.error_message = f"stopped by {error!r}"
                logger.error("%s: %s", output.name, output.error_message)
                self.stop_event.wait(_OUTPUT_RETRY_SECONDS)
