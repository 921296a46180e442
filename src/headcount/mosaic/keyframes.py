"""Reducing a panning video to the frames that registration needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from headcount.core.array_types import FloatMap, ImageArray, Points

_THUMBNAIL_SIZE = (160, 120)
_MAX_SHIFT = 0.2  # of the frame's width or height, between consecutive keyframes
_MIN_SHIFT = 0.02  # smaller movements are camera shake
_MAX_INTERVAL_SECONDS = 1.0  # zoom and roll cause no shift
_CUT_CORRELATION_RATIO = 0.4  # movement lowers the correlation gradually, and a cut at once


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int
    time: float
    image: ImageArray


@dataclass(frozen=True, eq=False)
class _TrackedFrame:
    frame: VideoFrame
    thumbnail: FloatMap
    position: Points  # the accumulated shift, in frame widths and heights
    correlation: float = 0  # with the keyframe

    def measure_distance(self, position: Points) -> float:
        return float(abs(self.position - position).max())


def select_keyframes(frames: Iterable[VideoFrame]) -> Iterator[VideoFrame]:
    """Yield overlapping frames in order, including the ends of each shot and each turning point."""
    positions: list[Points] = []
    keyframe: _TrackedFrame | None = None
    farthest = previous_frame = keyframe  # among the frames since `keyframe`
    for frame in frames:
        current_frame, is_cut = (
            _TrackedFrame(frame, _create_thumbnail(frame.image), np.zeros(2)),
            False,
        )
        if keyframe:
            current_frame = _track_frame(current_frame, keyframe)
        if keyframe and farthest and previous_frame:
            is_cut = current_frame.correlation < _CUT_CORRELATION_RATIO * previous_frame.correlation
            distance = current_frame.measure_distance(keyframe.position)
            is_returning = distance < farthest.measure_distance(keyframe.position) - _MIN_SHIFT
            is_turning_point = (is_cut or is_returning) and _is_new_position(farthest, positions)
            if distance > _MAX_SHIFT or is_turning_point:
                keyframe, farthest = farthest, None
                positions.append(keyframe.position)
                yield keyframe.frame
                current_frame = _track_frame(current_frame, keyframe)
        previous_frame = current_frame
        if keyframe and not is_cut and frame.time < keyframe.frame.time + _MAX_INTERVAL_SECONDS:
            distance = current_frame.measure_distance(keyframe.position)
            if distance <= _MAX_SHIFT:
                if not farthest or distance >= farthest.measure_distance(keyframe.position):
                    farthest = current_frame
                continue
        keyframe, farthest = current_frame, None
        positions.append(keyframe.position)
        yield frame
    if previous_frame and previous_frame is not keyframe:
        yield previous_frame.frame


def _is_new_position(frame: _TrackedFrame, positions: list[Points]) -> bool:
    return min(map(frame.measure_distance, positions)) > _MIN_SHIFT


def _create_thumbnail(image: ImageArray) -> FloatMap:
    # Subsampling first spares a pass over all the pixels of a 4K frame.
    subsampled_image = cv2.resize(image, [4 * side for side in _THUMBNAIL_SIZE])
    gray = cv2.cvtColor(subsampled_image, cv2.COLOR_RGB2GRAY)
    thumbnail = cv2.resize(gray, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    window = cv2.createHanningWindow(_THUMBNAIL_SIZE, cv2.CV_32F)
    return np.asarray((thumbnail - thumbnail.mean()) * window, np.float32)


def _track_frame(frame: _TrackedFrame, keyframe: _TrackedFrame) -> _TrackedFrame:
    shift, correlation = cv2.phaseCorrelate(keyframe.thumbnail, frame.thumbnail)
    position = keyframe.position + np.divide(shift, _THUMBNAIL_SIZE)
    return replace(frame, position=position, correlation=correlation)
