"""Display matrices, with the ffmpeg command as the oracle."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from headcount.media.video.sources import read_frames
from test_support.videos import SMALL_IMAGE, compute_mean_error, encode_video


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_orientation_matches_ffmpeg(tmp_path, degrees, is_mirrored):
    path = encode_video(
        tmp_path / "a.mp4",
        [SMALL_IMAGE] * 2,
        configure_stream=lambda stream: stream.set_display_rotation(degrees, hflip=is_mirrored),
    )
    command = ["ffmpeg", "-i", path, "-frames:v", "1", tmp_path / "expected.png"]
    subprocess.run(command, check=True, capture_output=True)
    expected = np.asarray(Image.open(tmp_path / "expected.png"))
    assert compute_mean_error(next(read_frames(path, 0)).image, expected) < 2
