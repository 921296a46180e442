"""Cameras on loopback: MediaMTX for RTSP, and the standard library's server for HTTP."""

import base64
import io
import json
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import av
from PIL import Image

from test_support.rooms import make_room_image

PASSWORD = "s3@cret#x"
HTTP_PASSWORD = "a/b@c"


class Certificate(NamedTuple):
    path: str
    key_path: str


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def create_certificate(directory, subject_name="IP:127.0.0.1"):
    """Create a self-signed certificate whose subjectAltName is `subject_name`."""
    certificate = Certificate(str(directory / "camera.pem"), str(directory / "camera.key"))
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=camera"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", f"subjectAltName={subject_name}"]
    command += ["-out", certificate.path, "-keyout", certificate.key_path]
    subprocess.run(command, check=True, capture_output=True)
    return certificate


@contextmanager
def run_in_background(target):
    """Run `target(stop_event)` in a thread until the block ends."""
    stop_event = threading.Event()
    thread = threading.Thread(target=target, args=(stop_event,))
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


@contextmanager
def run_rtsp_server(directory, port, publish, certificate=None, tls_port=None):
    """Serve the output of `publish(container, stop_event)` to user `admin`; yield the process."""
    users = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
    ]
    config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": users,
        "paths": {"room": {}},
    }
    if certificate:
        config |= {
            "rtspEncryption": "optional",
            "rtspsAddress": f"127.0.0.1:{tls_port}",
            "rtspServerCert": certificate.path,
            "rtspServerKey": certificate.key_path,
        }
    (directory / "server.yml").write_text(json.dumps(config))

    def publish_with_retries(stop_event):
        url, options = f"rtsp://127.0.0.1:{port}/room", {"rtsp_transport": "tcp"}
        while not stop_event.wait(0.1):
            with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options) as container:
                publish(container, stop_event)

    server = subprocess.Popen(["mediamtx", "server.yml"], cwd=directory, stdout=subprocess.DEVNULL)
    with run_in_background(publish_with_retries):
        try:
            yield server
        finally:
            server.kill()
            server.wait()


def run_rtsp_camera(directory, port, people, codec="libx264", certificate=None, tls_port=None):
    """Serve a room with `people` persons at rtsp://127.0.0.1:`port`/room."""

    def publish(container, stop_event):
        options = {"preset": "ultrafast", "tune": "zerolatency", "g": "5"}
        stream = container.add_stream(codec, 5, options)
        stream.cctx.width, stream.cctx.height = 768, 432
        while not stop_event.wait(0.2):
            frame = av.VideoFrame.from_ndarray(make_room_image(people), "rgb24")
            container.mux(stream.encode(frame))

    return run_rtsp_server(directory, port, publish, certificate, tls_port)


def encode_snapshot(image_format="JPEG"):
    """Return an image file of a room with two people."""
    buffer = io.BytesIO()
    Image.fromarray(make_room_image(2)).save(buffer, image_format, quality=90)
    return buffer.getvalue()


def generate_mjpeg_parts():
    snapshot = encode_snapshot()
    header = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(snapshot)
    while True:
        yield header + snapshot + b"\r\n"
        time.sleep(0.02)


@contextmanager
def run_http_camera(routes=None, certificate=None, send_content_length=False):
    """Serve /stream (MJPEG), /still.jpg and `routes`; yield the base URL with its credentials.

    `routes` maps a path to bytes, or to a function that returns an iterable of bytes.
    """
    routes = {"/stream": generate_mjpeg_parts, "/still.jpg": encode_snapshot(), **(routes or {})}
    authorization = "Basic " + base64.b64encode(f"admin:{HTTP_PASSWORD}".encode()).decode()

    class RequestHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_authorized = self.headers["Authorization"] == authorization
            body = routes.get(self.path, b"") if is_authorized else b""
            self.send_response(200 if is_authorized else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if self.path == "/stream":
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            if send_content_length and not callable(body):
                self.send_header("Content-Length", len(body))
            self.end_headers()
            with suppress(OSError):
                for chunk in body() if callable(body) else [body]:
                    self.wfile.write(chunk)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            scheme = "https" if certificate else "http"
            yield f"{scheme}://admin:a%2Fb@c@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
