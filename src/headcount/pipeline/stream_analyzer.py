"""From one camera's predictions to readings: tracking, occupancy, lines and dwell time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from headcount.analytics.dwell_time import STAY_TIMEOUT_SECONDS, DwellTimer
from headcount.analytics.line_counter import MAX_FRAME_GAP_SECONDS, LineCounter
from headcount.analytics.occupancy_filter import DEFAULT_HOLD_SECONDS, OccupancyFilter
from headcount.analytics.zones import Zones
from headcount.core.array_types import BoolArray, ImageSize
from headcount.core.detections import Detections
from headcount.core.events import Crossing, Stay
from headcount.core.reading import Reading
from headcount.inference.prediction import ImagePrediction
from headcount.tracking.tracker import Tracker

_POINT_HALF_SIZE = 0.015  # of the frame's long side: the box that a point is tracked as


class StreamAnalyzer:
    """A tracker and its consumers. Zones apply after tracking, so lines work outside them too.

    Each `add_` method takes a reading that has only the frame's times, and returns it completed.
    """

    def __init__(self, zones: Zones, hold_seconds: float = DEFAULT_HOLD_SECONDS) -> None:
        self._zones = zones
        self._tracker, self._occupancy_filter = Tracker(), OccupancyFilter(hold_seconds)
        self._line_counters = [
            LineCounter(line.name, zones.normalize_line(line)) for line in zones.lines
        ]
        self._dwell_timers = [DwellTimer(zone.name) for zone in zones.zones]
        self._last_usable_time: float | None = None
        self._last_reading: Reading | None = None

    def add_prediction(self, reading: Reading, prediction: ImagePrediction) -> Reading:
        time, zones, size = reading.time, self._zones, prediction.image_size
        gap_seconds = self._compute_gap_seconds(time) if zones.lines else 0
        crossings = self._flush_lines() if gap_seconds else []
        self._last_usable_time = time
        detections, is_tracked = self._normalize_detections(prediction.detections, size)
        low_confidence, _ = self._normalize_detections(prediction.low_confidence, size)
        tracking = self._tracker.update(time, detections, low_confidence)

        zone_indices = zones.find_zone_indices(tracking.detections.points)
        is_counted = (zone_indices >= 0) | (not zones.zones)
        positions = self._occupancy_filter.update(tracking, is_counted)
        crossings += [
            crossing for counter in self._line_counters for crossing in counter.update(tracking)
        ]
        stays = [
            stay
            for index, timer in enumerate(self._dwell_timers)
            for stay in timer.update(tracking, zone_indices == index)
        ]
        track_ids = np.zeros(len(is_tracked), np.int64)
        track_ids[is_tracked] = tracking.track_ids[: tracking.confident_count]
        tracked_detections = replace(prediction.detections, track_ids=track_ids)
        reading = replace(
            reading,
            people=replace(prediction, detections=tracked_detections).to_people(zones),
            occupancy=len(positions),
            zones={**zones.count_per_zone(positions)},
            gap_seconds=gap_seconds,
        )
        return self._add_totals(reading, crossings, stays)

    def add_unknown_frame(self, reading: Reading) -> Reading:
        gap_seconds = self._compute_gap_seconds(reading.time)
        crossings = self._flush_lines() if gap_seconds and self._zones.lines else []
        timers = self._dwell_timers if gap_seconds >= STAY_TIMEOUT_SECONDS else []
        stays = [stay for timer in timers for stay in timer.flush()]
        unknown_zones = dict.fromkeys(zone.name for zone in self._zones.zones)
        return self._add_totals(replace(reading, zones=unknown_zones), crossings, stays)

    def finish(self) -> Reading | None:
        """Return the last reading again, with the events that were pending; None without one."""
        if self._last_reading is None:
            return None
        stays = [stay for timer in self._dwell_timers for stay in timer.finish_departed()]
        reading = replace(self._last_reading, gap_seconds=0)
        return self._add_totals(reading, self._flush_lines(), stays)

    def _compute_gap_seconds(self, time: float) -> float:
        """Return the time since the last usable frame if it is a gap, and otherwise 0."""
        seconds = 0 if self._last_usable_time is None else time - self._last_usable_time
        return seconds if seconds > MAX_FRAME_GAP_SECONDS else 0

    def _flush_lines(self) -> list[Crossing]:
        return [crossing for counter in self._line_counters for crossing in counter.flush()]

    def _add_totals(
        self, reading: Reading, crossings: Sequence[Crossing], stays: Sequence[Stay]
    ) -> Reading:
        dwell = {timer.name: timer.get_statistics() for timer in self._dwell_timers}
        if reading.people is None:
            dwell = {name: statistics._replace(present=()) for name, statistics in dwell.items()}
        self._last_reading = replace(
            reading,
            lines={counter.name: counter.totals.copy() for counter in self._line_counters},
            dwell=dwell,
            crossings=tuple(crossings),
            finished_stays=tuple(stays),
        )
        return self._last_reading

    def _normalize_detections(
        self, detections: Detections, size: ImageSize
    ) -> tuple[Detections, BoolArray]:
        """Return the boxes outside the ignore masks, and their mask.

        They are normalized so that tracks survive a change of resolution.
        """
        points, boxes = detections.points / size, detections.get_boxes(_POINT_HALF_SIZE * max(size))
        is_tracked = ~self._zones.compute_ignore_mask(points)
        return Detections(points, detections.scores, boxes / size.xyxy)[is_tracked], is_tracked
