"""The input of the motion stream (MPSN's Eq. 1 and 2), encoded as an 8-bit RGB image."""

import cv2
import numpy as np

from headcount.core.array_types import ImageArray
from headcount.model_card.input_configs import FLOW_LEVELS_PER_PIXEL, MotionInput

_MIN_FLOW_SIDE = 64  # OpenCV's DIS fails on smaller images


def compute_motion_image(
    motion: MotionInput,
    frame: ImageArray,
    previous_frame: ImageArray,
    flow_levels_per_pixel: int = FLOW_LEVELS_PER_PIXEL,
) -> ImageArray:
    """For a still image or a video's first frame, pass `frame` as `previous_frame` too."""
    if motion == "difference":
        return np.asarray(cv2.absdiff(frame, previous_frame), np.uint8)
    if motion == "dis":
        return _encode_optical_flow(frame, previous_frame, flow_levels_per_pixel)
    return previous_frame  # RAFT runs inside the network


def _encode_optical_flow(
    frame: ImageArray, previous_frame: ImageArray, levels_per_pixel: int
) -> ImageArray:
    """Red and green are dx and dy offset by 128; blue is the magnitude."""
    height, width = frame.shape[:2]
    padding = [(0, max(0, _MIN_FLOW_SIDE - side)) for side in (height, width)]
    gray, previous_gray = (
        np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), padding)
        for image in (frame, previous_frame)
    )
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow = levels_per_pixel * estimator.calc(gray, previous_gray, None)[:height, :width]  # type: ignore[call-overload]
    channels = np.dstack([flow + 128, np.linalg.norm(flow, axis=2)])
    return np.asarray(np.rint(channels).clip(0, 255), np.uint8)
