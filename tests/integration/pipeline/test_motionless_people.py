import numpy as np

from headcount.analytics.zones import Zones
from headcount.inference.loading import load_predictor
from headcount.media.video.frames import Frame
from headcount.pipeline.stream_processor import StreamProcessor
from test_support.predictors import make_fake_predictor
from test_support.rooms import make_room_image


def test_video_model_detects_people_without_motion_and_under_sensor_noise():
    rng, room = np.random.default_rng(0), make_room_image(2)
    noisy_images = [(room + rng.normal(0, 3, room.shape)).clip(0, 255) for _ in range(11)]
    processor = StreamProcessor(load_predictor("video"), Zones())
    for index, image in enumerate([room] * 10 + noisy_images):
        reading = processor.process_frame(Frame(60.0 * index, index, image.astype(np.uint8)))
        assert (reading.heads, reading.occupancy) == (2, 2)


def test_motionless_people_stay_counted_for_twenty_minutes_despite_missed_detections():
    images = [make_room_image(count)[::4, ::4].copy() for count in range(3)]
    times = np.arange(0, 20 * 60, 1.0)
    # Both people are missed for 3 s of every minute, and one of them in every seventh frame.
    head_counts = [0 if 30 <= time % 60 < 33 else 1 if time % 7 == 6 else 2 for time in times]
    processor = StreamProcessor(make_fake_predictor(), Zones())
    readings = [
        processor.process_frame(Frame(time, index, images[head_counts[index]]))
        for index, time in enumerate(times)
    ]
    assert [reading.heads for reading in readings] == head_counts
    assert {reading.occupancy for reading in readings} == {2}
