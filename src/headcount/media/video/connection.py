"""Opening a camera URL with FFmpeg: timeouts, TLS verification and proxies."""

import errno
import io
import os
import socket
import ssl
import urllib.request
from functools import partial
from http.client import HTTPException
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer

from headcount.errors import VideoError
from headcount.media.file_discovery import IMAGE_SUFFIXES
from headcount.media.video.camera_url import CameraURL, ConnectionOptions
from headcount.media.video.live_stream import FRAME_TIMEOUT_SECONDS, MAX_BUFFER_BYTES

_SEGMENT_TIMEOUT_SECONDS = 60.0  # one HLS read blocks until the next segment is published
_HLS_START_INDEX = "-2"  # one segment of margin against jitter


def open_camera_url(
    camera_url: CameraURL, options: ConnectionOptions, use_cache: bool = False
) -> InputContainer:
    """Connect, or raise a `VideoError` that does not contain the URL.

    `use_cache` makes the response seekable by buffering it in an unlinked temporary file.
    """
    # By default, FFmpeg analyzes a stream for five seconds before it returns a frame.
    ffmpeg_options = {"analyzeduration": "100000", "fpsprobesize": "0"}
    url, read_timeout = camera_url.url, FRAME_TIMEOUT_SECONDS
    if camera_url.is_rtsp:  # over UDP, packet loss corrupts frames
        ffmpeg_options |= {"rtsp_transport": "tcp", "allowed_media_types": "video"}
    else:
        read_timeout = _SEGMENT_TIMEOUT_SECONDS
        ffmpeg_options["rw_timeout"] = str(round(FRAME_TIMEOUT_SECONDS * av.time_base))
        ffmpeg_options["live_start_index"] = _HLS_START_INDEX
        # An image suffix selects a demuxer that requires Content-Length. The empty fragment,
        # which is not sent, makes FFmpeg detect the format from the content instead.
        if PurePosixPath(url).suffix.lower() in IMAGE_SUFFIXES:
            url += "#"
    ffmpeg_options["tls_verify"] = str(int(options.verify_tls))
    # The GnuTLS in PyAV's Linux wheels looks for the system's certificates only at Red Hat's path.
    if ca_file := options.ca_file or ssl.get_default_verify_paths().cafile:
        ffmpeg_options["ca_file"] = str(ca_file)
    if not options.use_proxy:
        ffmpeg_options["http_proxy"] = "none"  # any value but an http:// URL disables the proxy
        if camera_url.is_rtsp and camera_url.uses_tls:
            _exclude_from_proxy(camera_url.hostname)
    if use_cache:
        url, ffmpeg_options["read_ahead_limit"] = f"cache:{url}", "-1"
    io_open = None
    if url.startswith("https") and urlsplit(url).path.lower().endswith(".m3u8"):
        io_open = partial(_download_playlist_file, camera_url, options)
        ffmpeg_options = {"live_start_index": _HLS_START_INDEX, "http_persistent": "0"}
    try:
        timeouts = (FRAME_TIMEOUT_SECONDS, read_timeout)
        return av.open(url, "r", None, ffmpeg_options, io_open=io_open, timeout=timeouts)
    except av.FFmpegError as error:
        if error.errno == errno.EIO and options.verify_tls and camera_url.uses_tls:
            _check_certificate(camera_url, options)
        raise VideoError(describe_connection_error(error)) from None


def describe_connection_error(error: av.FFmpegError) -> str:
    """Return a message without the URL, which `str(error)` contains along with its password."""
    if isinstance(error, av.ExitError | av.TimeoutError):
        return f"the camera did not respond within {FRAME_TIMEOUT_SECONDS:g} s"
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "the camera rejected the user name or password"
    return f"cannot read the camera: {error.strerror}"


def _describe_certificate_error(error: ssl.SSLCertVerificationError) -> str:
    return (
        f"the camera's TLS certificate failed verification ({error.verify_message}); "
        "set ca_file (--ca-file) to a certificate that is valid for this host, "
        "or verify_tls to false (--no-verify-tls)"
    )


def _download_playlist_file(
    camera_url: CameraURL,
    options: ConnectionOptions,
    url: str,
    flags: int,
    request_options: dict[str, str],
) -> io.BytesIO:
    """Fetch an HLS playlist or segment, to which FFmpeg would not apply the TLS options."""
    parts, camera_parts = urlsplit(url), urlsplit(camera_url.url)
    if parts.scheme not in ("http", "https"):
        raise VideoError(f"playlist entries must be http or https URLs, got {parts.scheme!r}")
    context = ssl.create_default_context(cafile=options.ca_file)
    if not options.verify_tls:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if camera_parts.username:
        user, password = unquote(camera_parts.username), unquote(camera_parts.password or "")
        passwords.add_password(None, camera_url.name, user, password)
    proxy_url = os.environ.get("http_proxy") if options.use_proxy else None
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({parts.scheme: proxy_url} if proxy_url else {}),
        urllib.request.HTTPSHandler(context=context),
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPDigestAuthHandler(passwords),
    )
    request = urllib.request.Request(parts._replace(netloc=parts.netloc.split("@")[-1]).geturl())
    if end_offset := request_options.get("end_offset"):
        request.add_header("Range", f"bytes={request_options['offset']}-{int(end_offset) - 1}")
    try:
        with opener.open(request, timeout=FRAME_TIMEOUT_SECONDS) as response:
            return io.BytesIO(response.read(MAX_BUFFER_BYTES))
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", type(error).__name__)  # `error` may contain the URL
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise VideoError(_describe_certificate_error(cause)) from None
        raise VideoError(f"cannot read the camera: {cause}") from None


def _exclude_from_proxy(hostname: str) -> None:
    """Add `hostname` to `no_proxy`; FFmpeg's rtsps client ignores its `http_proxy` option."""
    excluded_hosts = [host for host in os.environ.get("no_proxy", "").split(",") if host]
    if "http_proxy" in os.environ and hostname not in excluded_hosts:
        os.environ["no_proxy"] = ",".join([*excluded_hosts, hostname])


def _check_certificate(camera_url: CameraURL, options: ConnectionOptions) -> None:
    """Repeat the TLS handshake to find the cause, which FFmpeg reports only as an I/O error."""
    context = ssl.create_default_context(cafile=options.ca_file)
    address = (camera_url.hostname, camera_url.port)
    try:
        with socket.create_connection(address, FRAME_TIMEOUT_SECONDS) as connection:
            context.wrap_socket(connection, server_hostname=camera_url.hostname).close()
    except ssl.SSLCertVerificationError as error:
        raise VideoError(_describe_certificate_error(error)) from None
    except OSError:  # not a certificate problem; the caller reports FFmpeg's error
        return
