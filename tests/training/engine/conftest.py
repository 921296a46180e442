import pytest

from test_support.datasets import make_blob_image, write_shanghaitech


@pytest.fixture
def blob_dataset(tmp_path):
    images = [make_blob_image(seed) for seed in range(30)]
    return write_shanghaitech(tmp_path / "blobs", train=images[:24], test=images[24:])
