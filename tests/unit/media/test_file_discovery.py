import sys

import pytest

from headcount.media.file_discovery import find_images


def test_images_are_listed_in_natural_order(tmp_path):
    for name in ("10.JPG", "2.png", "._2.png", "a.txt", "sub/1.heic", ".cache/3.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    paths = [path.relative_to(tmp_path).as_posix() for path in find_images(tmp_path)]
    assert paths == ["2.png", "10.JPG", "sub/1.heic"]


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links require a privilege")
def test_linked_directories_are_followed_once(tmp_path):
    for name in ("in", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.jpg").touch()
    (tmp_path / "in/day").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "in")
    assert find_images(tmp_path / "in") == [tmp_path / "in/day/a.jpg"]
