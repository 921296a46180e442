"""Runs cameras that are not saved yet, for as long as a page watches them."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from headcount.service.camera_worker import STARTING, CameraSnapshot, CameraWorker

_MAX_PREVIEW_COUNT = 4
_IDLE_TIMEOUT_SECONDS = 15.0
_CHECK_INTERVAL_SECONDS = 0.1


@dataclass
class _Preview:
    worker: CameraWorker
    last_request_time: float = field(default_factory=time.monotonic)
    failure: CameraSnapshot | None = None


class CameraPreviews:
    def __init__(self, idle_timeout_seconds: float = _IDLE_TIMEOUT_SECONDS) -> None:
        self._idle_timeout_seconds = idle_timeout_seconds
        self._previews: dict[str, _Preview] = {}
        self._lock = threading.Lock()

    def start_preview(self, worker: CameraWorker) -> str:
        """Return the preview's ID. At the limit, the oldest preview stops."""
        preview_id, preview = secrets.token_hex(8), _Preview(worker)
        with self._lock:
            self._previews[preview_id] = preview
            excess_ids = list(self._previews)[:-_MAX_PREVIEW_COUNT]
        for excess_id in excess_ids:
            self.stop_preview(excess_id)
        threading.Thread(target=worker.run, args=[0], daemon=True).start()
        threading.Thread(target=self._monitor_preview, args=[preview_id], daemon=True).start()
        return preview_id

    def get_snapshot(self, preview_id: str) -> CameraSnapshot | None:
        """Return None if the preview has stopped."""
        if (preview := self._previews.get(preview_id)) is None:
            return None
        preview.last_request_time = time.monotonic()
        return preview.failure or preview.worker.get_snapshot()

    def stop_preview(self, preview_id: str) -> None:
        with self._lock:
            preview = self._previews.pop(preview_id, None)
        if preview:
            preview.worker.request_stop()

    def _monitor_preview(self, preview_id: str) -> None:
        while preview := self._previews.get(preview_id):
            snapshot = preview.worker.get_snapshot()
            has_failed = snapshot.reading.problem not in (None, STARTING)
            if has_failed and not preview.worker.reading_count and snapshot.view_image is None:
                preview.failure = preview.failure or snapshot
                preview.worker.request_stop()  # retrying a wrong password can lock the account
            if time.monotonic() - preview.last_request_time > self._idle_timeout_seconds:
                self.stop_preview(preview_id)
            time.sleep(_CHECK_INTERVAL_SECONDS)
