import select
import shutil
import socket
from contextlib import closing
from itertools import islice
from urllib.parse import quote

import pytest

from headcount.media.video.camera_url import ConnectionOptions, add_credentials
from headcount.media.video.sources import read_frames
from test_support.cameras import (
    HTTP_PASSWORD,
    PASSWORD,
    create_certificate,
    encode_snapshot,
    find_free_port,
    run_http_camera,
    run_rtsp_camera,
)
from test_support.videos import SMALL_IMAGE, encode_video

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")


def read_first_frame(url, options=None):
    with closing(read_frames(url, 0, connection_options=options)) as frames:
        return next(frames)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return create_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module", params=["https", "hls", "rtsps"])
def tls_url(request, certificate, tmp_path_factory):
    directory = tmp_path_factory.mktemp("camera")
    if request.param != "rtsps":
        routes = {
            "/a.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n",
            "/a.ts": encode_video(directory / "a.ts", [SMALL_IMAGE] * 10).read_bytes(),
        }
        with run_http_camera(routes, certificate, send_content_length=True) as url:
            yield url + ("/a.m3u8" if request.param == "hls" else "/stream")
        return
    if not shutil.which("mediamtx"):
        pytest.skip("mediamtx is not installed")
    port, tls_port = find_free_port(), find_free_port()
    credentials = f"admin:{quote(PASSWORD)}"
    with run_rtsp_camera(directory, port, 1, certificate=certificate, tls_port=tls_port):
        with closing(read_frames(f"rtsp://{credentials}@127.0.0.1:{port}/room", 0)) as frames:
            assert any(frame.image is not None for frame in islice(frames, 30))
        yield f"rtsps://{credentials}@127.0.0.1:{tls_port}/room"


@pytest.fixture
def proxy_socket(monkeypatch):
    """A listener that `http_proxy` points to, and that never responds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        yield listener


def has_pending_connection(listener):
    return bool(select.select([listener], [], [], 0)[0])


def test_self_signed_certificate_is_rejected_with_the_remedies(tls_url):
    error_message = read_first_frame(tls_url).error_message
    for expected_text in ("certificate", "self-signed", "ca_file", "verify_tls"):
        assert expected_text in error_message
    assert "admin" not in error_message


def test_ca_file_trusts_the_certificate(tls_url, certificate):
    assert read_first_frame(tls_url, ConnectionOptions(certificate.path)).error_message is None


def test_system_trust_store_is_used(tls_url, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificate.path)
    assert read_first_frame(tls_url).error_message is None


def test_ca_file_rejects_another_certificate(tls_url, tmp_path):
    options = ConnectionOptions(create_certificate(tmp_path).path)
    assert "certificate" in read_first_frame(tls_url, options).error_message


def test_verification_can_be_disabled(tls_url):
    assert read_first_frame(tls_url, ConnectionOptions(verify_tls=False)).error_message is None


def test_certificate_for_another_host_is_rejected(tmp_path):
    certificate = create_certificate(tmp_path, "DNS:camera.invalid")
    with run_http_camera(certificate=certificate) as url:
        frame = read_first_frame(f"{url}/stream", ConnectionOptions(certificate.path))
    assert "mismatch" in frame.error_message


def test_tls_camera_bypasses_the_proxy(tls_url, certificate, proxy_socket):
    assert read_first_frame(tls_url, ConnectionOptions(certificate.path)).error_message is None
    assert not has_pending_connection(proxy_socket)


def test_http_camera_bypasses_the_proxy(proxy_socket):
    with run_http_camera() as url:
        assert read_first_frame(f"{url}/still.jpg").error_message is None
    assert not has_pending_connection(proxy_socket)


def test_use_proxy_sends_requests_through_the_proxy(monkeypatch):
    target_url = f"http://127.0.0.1:{find_free_port()}/a.jpg"
    with run_http_camera({target_url: encode_snapshot()}) as proxy_url:
        monkeypatch.setenv("http_proxy", "http://" + proxy_url.rpartition("@")[2])
        monkeypatch.setenv("no_proxy", "")
        url = add_credentials(target_url, "admin", HTTP_PASSWORD)
        assert read_first_frame(url, ConnectionOptions(use_proxy=True)).error_message is None
