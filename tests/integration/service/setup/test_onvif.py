"""ONVIF discovery and SOAP calls, against a mock on loopback."""

import pytest

from headcount.service.setup.discovery import DiscoveredCamera, discover_cameras
from headcount.service.setup.onvif import OnvifClient, OnvifError, select_default_profile
from test_support.cameras import HTTP_PASSWORD, create_certificate
from test_support.onvif import (
    MEDIA_2,
    OnvifCamera,
    format_probe_match,
    run_discovery_responder,
    run_onvif_camera,
)


def connect_client(camera, password=HTTP_PASSWORD, verify_tls=True):
    return OnvifClient(f"{camera.url}/onvif/device_service", "admin", password, verify_tls)


def test_discovery_lists_each_camera_once_at_the_address_that_replied():
    replies = [
        b"<truncated",
        format_probe_match("http://127.0.0.1/printer", types="wprt:PrintDeviceType"),
        format_probe_match("file:///camera"),
        format_probe_match("http://127.0.0.2:81/onvif/device_service http://[::1]/other"),
    ]
    with run_discovery_responder(*replies) as responder:
        cameras = discover_cameras(responder.address, timeout_seconds=1)
    address = "http://127.0.0.1:81/onvif/device_service"
    assert cameras == [DiscoveredCamera("127.0.0.1", address, "Lobby cam", "X100")]


@pytest.mark.parametrize(
    "camera",
    [
        OnvifCamera(),
        OnvifCamera(media_namespace=MEDIA_2),
        OnvifCamera(has_get_services=False),
        OnvifCamera(uses_http_digest=True),
        OnvifCamera("rtsp://u:p@127.0.0.2:8554/{token}?a=1&b=2", advertised_host="127.0.0.2"),
    ],
    ids=["media1", "media2", "capabilities", "http_digest", "other_host"],
)
def test_default_stream_is_the_substream_on_the_camera_host(camera):
    with run_onvif_camera(camera):
        client = connect_client(camera)
        profiles = client.list_profiles()
        url = client.get_stream_url(select_default_profile(profiles).token)
    assert [profile.name for profile in profiles] == ["Main", "Sub", "Tiny"]
    assert url == "rtsp://127.0.0.1:8554/sub?a=1&b=2"
    assert not any(HTTP_PASSWORD.encode() in request for request in camera.requests)


@pytest.mark.parametrize(("uses_http_digest", "request_count"), [(False, 2), (True, 3)])
def test_wrong_password_is_reported_and_not_retried(uses_http_digest, request_count):
    camera = OnvifCamera(uses_http_digest=uses_http_digest)
    with run_onvif_camera(camera), pytest.raises(OnvifError, match="user name or password"):
        connect_client(camera, "incorrect")
    assert len(camera.requests) == request_count


def test_redirect_is_not_followed():
    with (
        run_onvif_camera(OnvifCamera()) as target,
        run_onvif_camera(OnvifCamera(redirect_url=target.url)) as camera,
        pytest.raises(OnvifError, match="no valid ONVIF answer"),
    ):
        connect_client(camera)
    assert not target.requests


def test_stream_that_is_not_a_network_url_is_refused():
    camera = OnvifCamera("file:///{token}.mp4")
    with run_onvif_camera(camera), pytest.raises(OnvifError, match="not rtsp"):
        connect_client(camera).get_stream_url("sub")


def test_certificate_is_verified_unless_disabled(tmp_path):
    with run_onvif_camera(OnvifCamera(), create_certificate(tmp_path)) as camera:
        with pytest.raises(OnvifError, match="certificate failed verification"):
            connect_client(camera)
        assert not camera.requests
        assert connect_client(camera, verify_tls=False).list_profiles()
