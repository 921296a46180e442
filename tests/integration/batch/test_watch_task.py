import pyarrow as pa
import pytest

import headcount
from headcount.analytics.zones import load_zones
from headcount.batch.tasks import WatchTask
from test_support.tracking import (
    DOOR_TOML,
    HALL_TOML,
    make_door_images,
    make_marker_predictor,
    use_marker_predictor,
)
from test_support.videos import encode_video


@pytest.mark.parametrize(("threshold", "expected_in_count"), [(None, 2), (0.95, 0)])
def test_rows_have_tracking_fields_of_watch(tmp_path, monkeypatch, threshold, expected_in_count):
    use_marker_predictor(monkeypatch)
    video_path = encode_video(tmp_path / "a.mp4", make_door_images())
    (zones_path := tmp_path / "zones.toml").write_text(DOOR_TOML + HALL_TOML)
    task = WatchTask(load_zones(zones_path), 1, False, threshold=threshold, hold_seconds=0)
    rows = [*task.predict_rows(make_marker_predictor(), video_path)]
    rows = pa.Table.from_pylist(rows, task.schema).to_pylist(maps_as_pydicts="strict")
    readings = headcount.watch(video_path, every=1, zones=zones_path, threshold=threshold, hold=0)
    keys = ("time", "occupancy", "track_ids", "lines", "dwell", "gap_seconds")
    for row, reading in zip(rows, readings, strict=True):
        assert [row[key] for key in keys] == [reading.as_json()[key] for key in keys]
    assert rows[-1]["lines"]["door"]["in"] == expected_in_count
