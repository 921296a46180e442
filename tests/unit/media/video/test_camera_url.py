import pytest

from headcount.errors import HeadcountError, UsageError
from headcount.media.video.camera_url import ConnectionOptions, add_password, parse_camera_url
from headcount.media.video.sources import read_frames


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("rtsp://admin:hunter2/x@127.0.0.1/a", "%2F"),
        ("rtsp://admin:12#hunter2@127.0.0.1/a", "%23"),
        ("rtsp://admin:hunter2/a", "user:password@host"),
        ("rtsp://admin:hunter2@127.0.0.1:99999/a", "user:password@host"),
        ("rstp://admin:hunter2@127.0.0.1/a", "scheme must be"),
        ("rtsp:/admin:hunter2@127.0.0.1/a", "no such file"),
        ("admin:hunter2@127.0.0.1/a", "no such file"),
    ],
)
def test_invalid_url_error_omits_the_password(source, expected_message):
    with pytest.raises(HeadcountError, match=expected_message) as exception_info:
        read_frames(source, 1)
    assert "hunter2" not in str(exception_info.value)


def test_name_and_repr_contain_only_the_scheme_and_host():
    camera_url = parse_camera_url("RTSP://me:p@ss w@[::1]:554/user=me&password=hunter2")
    assert camera_url.url == "rtsp://me:p%40ss%20w@[::1]:554/user=me&password=hunter2"
    assert camera_url.name == "rtsp://[::1]:554"
    assert "hunter2" not in repr(camera_url)


def test_password_is_escaped_and_added_after_the_user_name():
    assert add_password("rtsp://admin@camera/a", "/#\\1") == "rtsp://admin:%2F%23%5C1@camera/a"


@pytest.mark.parametrize(
    "source", ["rtsp://camera/a@b", "rtsp://admin:old@camera/a", "https://camera/", "a@b.mp4"]
)
def test_password_is_not_added_to_other_sources(source):
    assert add_password(source, "secret") == source


@pytest.mark.parametrize(("name", "cause"), [("a.txt", "no certificate"), ("b.pem", "No such")])
def test_invalid_ca_file_raises_usage_error(tmp_path, name, cause):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(UsageError, match=f"ca_file .*{name}: {cause}"):
        ConnectionOptions(ca_file=tmp_path / name)
