import numpy as np
import pytest
from PIL import Image

from headcount.media.image.writer import is_generated_image, save_image

IMAGE = np.full((16, 16, 3), 100, np.uint8)

pytestmark = pytest.mark.parametrize("suffix", ["png", "jpg"])


def test_generated_image_is_replaced_without_a_backup(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    save_image(IMAGE // 2, path)
    save_image(IMAGE, path)
    assert [*tmp_path.iterdir()] == [path]
    assert is_generated_image(path)
    assert np.array_equal(Image.open(path), IMAGE)


def test_edited_image_is_backed_up_although_it_has_the_signature(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    save_image(IMAGE, path)
    edited_content = path.read_bytes() + b"appended metadata"
    path.write_bytes(edited_content)
    save_image(IMAGE, path)
    assert (tmp_path / f"a.previous1.{suffix}").read_bytes() == edited_content


def test_user_image_is_backed_up(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(IMAGE).save(path)
    original_content = path.read_bytes()
    assert not is_generated_image(path)
    save_image(IMAGE, path)
    assert (tmp_path / f"a.previous1.{suffix}").read_bytes() == original_content
