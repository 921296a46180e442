import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headcount.core.detections import Detections
from headcount.inference.change_detection import ChangeDetector, RegionOfInterest
from headcount.model_card.input_configs import ChangeDetectionConfig

SHAPE, CONFIG = (448, 768), ChangeDetectionConfig()
FULL_REGION = RegionOfInterest.full(SHAPE, CONFIG.box_jitter)


def make_blob_image(brightness=1.0, blob_contrast=0):
    frame = np.full((*SHAPE, 3), 200.0 * brightness)
    frame[300:] /= 4
    frame[200:210, 400:410] -= blob_contrast * brightness
    return frame.astype(np.uint8)


def detect_change(detector, frame, time):
    return detector.update(frame, time, CONFIG, 32)


@pytest.mark.parametrize("brightness", [1, 0.15])
def test_noise_is_ignored_and_smallest_head_is_detected(brightness):
    detector, frame = ChangeDetector(), make_blob_image(brightness)
    noise = np.random.default_rng(0).normal(0, 8 * brightness, frame.shape)
    assert detect_change(detector, frame, 0) == FULL_REGION
    assert detect_change(detector, (frame + noise).clip(0).round().astype(np.uint8), 0.1) is None
    rows, columns = detect_change(detector, make_blob_image(brightness, 50), 0.2).input_window
    assert 0 < rows.start < 150 and 260 < rows.stop < 448 and 0 < columns.start < 350


def test_slow_changes_accumulate():
    detector = ChangeDetector()
    regions = [
        detect_change(detector, make_blob_image(blob_contrast=2 * step), step / 25)
        for step in range(20)
    ]
    assert 2 <= sum(region is not None for region in regions[1:]) <= 4


@pytest.mark.parametrize("time", [6, 4.9])
def test_full_frame_is_inferred_after_one_second_or_clock_reset(time):
    detector = ChangeDetector()
    detect_change(detector, make_blob_image(), 5)
    assert detect_change(detector, make_blob_image(), time) == FULL_REGION


@given(st.integers(0, 700), st.integers(0, 400), st.integers(10, 300), st.integers(-8, 8))
def test_box_near_region_is_never_lost_in_merge(x, y, side, jitter):
    input_window = (slice(96, 352), slice(288, 544))
    region = RegionOfInterest(input_window, (slice(200, 248), slice(392, 440)), SHAPE, 8)
    box = np.array([[x, y, x + side, y + side]], float)
    cached_detections, inferred_detections = (
        Detections.from_boxes(box + shift, np.ones(1)) for shift in (0, jitter)
    )
    assert len(region.merge_detections(cached_detections, inferred_detections))
