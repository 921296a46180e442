import errno
from unittest.mock import Mock

import pytest
from PIL import Image

from headcount.analytics.zones import Zones
from headcount.batch.storage import InputFile, Storage
from headcount.batch.tasks import CountTask, WatchTask
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.predictors import make_fake_predictor


@pytest.mark.parametrize(
    ("error", "expected_version"),
    [(MemoryError(), None), (OSError(errno.EIO, "I/O error"), None), (OSError("truncated"), "v")],
)
def test_only_a_transient_error_clears_the_version(monkeypatch, error, expected_version):
    monkeypatch.setattr(Image, "open", Mock(side_effect=error))
    input_file = InputFile(str(SAMPLE_IMAGE_PATH), "v")
    (row,) = CountTask(Zones()).process_file(make_fake_predictor(), Storage([]), input_file)
    assert row["error"] and row["version"] == expected_version


def test_raw_stream_is_timed_by_fps(tmp_path):
    (tmp_path / "a.mjpeg").write_bytes(SAMPLE_IMAGE_PATH.read_bytes() * 3)
    task = WatchTask(Zones(), interval_seconds=0, dark_is_empty=False, fps=4)
    input_file = InputFile(str(tmp_path / "a.mjpeg"), "v")
    rows = task.process_file(make_fake_predictor(), Storage([]), input_file)
    assert [row["time"] for row in rows] == [0, 0.25, 0.5]
