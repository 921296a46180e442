import numpy as np
import pytest

from headcount.datasets import Sample
from test_support.datasets import make_blob_image


@pytest.fixture
def blob_sample(tmp_path):
    """Dark 12 px blobs with boxes, and a blue ignored region."""
    image, points = make_blob_image(0, 200)
    image.paste((0, 0, 255), (0, 0, 9, 120))
    image.save(tmp_path / "a.png")
    boxes = np.c_[points - 6, points + 6]
    return Sample.from_boxes(tmp_path / "a.png", boxes, ignore_boxes=[(0, 0, 9, 120)])
