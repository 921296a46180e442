"""An ONVIF camera on loopback: a WS-Discovery responder, and the device and media services."""

import base64
import hashlib
import re
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from test_support.cameras import HTTP_PASSWORD, run_in_background

DEVICE = "http://www.onvif.org/ver10/device/wsdl"
MEDIA_1 = "http://www.onvif.org/ver10/media/wsdl"
MEDIA_2 = "http://www.onvif.org/ver20/media/wsdl"
DISCOVERY = "http://schemas.xmlsoap.org/ws/2005/04/discovery"
STREAM_SIZES = {"main": (2560, 1440), "sub": (640, 480), "tiny": (320, 180)}
NOT_AUTHORIZED = "<s:Fault><s:Code><s:Value>ter:NotAuthorized</s:Value></s:Code></s:Fault>"


def format_envelope(body):
    return (
        '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" '
        f'xmlns:tt="http://www.onvif.org/ver10/schema"><s:Body>{body}</s:Body></s:Envelope>'
    ).encode()


def format_probe_match(address, types="dn:NetworkVideoTransmitter"):
    scopes = "onvif://www.onvif.org/name/Lobby%20cam onvif://www.onvif.org/hardware/X100"
    return format_envelope(
        f'<ProbeMatches xmlns="{DISCOVERY}"><ProbeMatch><Types>{types}</Types>'
        f"<Scopes>{scopes}</Scopes><XAddrs>{address}</XAddrs></ProbeMatch></ProbeMatches>"
    )


@dataclass
class DiscoveryResponder:
    address: tuple
    replies: list
    probes: list = field(default_factory=list)


@contextmanager
def run_discovery_responder(*replies):
    """Answer each probe for cameras with all of `replies`."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.bind(("127.0.0.1", 0))
        udp_socket.settimeout(0.05)
        responder = DiscoveryResponder(udp_socket.getsockname(), list(replies))

        def answer_probes(stop_event):
            while not stop_event.is_set():
                with suppress(TimeoutError):
                    probe, sender = udp_socket.recvfrom(65535)
                    responder.probes.append(probe)
                    path = f".//{{{DISCOVERY}}}Probe/{{{DISCOVERY}}}Types"
                    if "NetworkVideoTransmitter" in ElementTree.fromstring(probe).findtext(path):
                        for reply in responder.replies:
                            udp_socket.sendto(reply, sender)

        with run_in_background(answer_probes):
            yield responder


@dataclass
class OnvifCamera:
    """Accepts user `admin`. Its clock is a year slow, as that of a camera without NTP."""

    stream_url: str = "rtsp://127.0.0.1:8554/{token}?a=1&b=2"
    media_namespace: str = MEDIA_1
    has_get_services: bool = True
    uses_http_digest: bool = False
    advertised_host: str = "127.0.0.1"
    redirect_url: str = ""
    url: str = ""
    requests: list = field(default_factory=list)

    def get_time(self):
        return datetime.now(UTC) - timedelta(days=365)

    def has_valid_token(self, envelope):
        username, digest, nonce, creation_time = (
            envelope.findtext(f".//{{*}}UsernameToken/{{*}}{name}")
            for name in ("Username", "Password", "Nonce", "Created")
        )
        if username != "admin":
            return False
        expected = hashlib.sha1(
            base64.b64decode(nonce) + f"{creation_time}{HTTP_PASSWORD}".encode()
        )
        is_recent = abs(datetime.fromisoformat(creation_time) - self.get_time()) < timedelta(
            minutes=5
        )
        return is_recent and base64.b64decode(digest) == expected.digest()

    def format_result(self, operation, request):
        media_url = self.url.replace("127.0.0.1", self.advertised_host) + "/media"
        if operation == "GetSystemDateAndTime":
            return self.get_time().strftime(
                "<SystemDateAndTime><tt:UTCDateTime><tt:Time><tt:Hour>%H</tt:Hour>"
                "<tt:Minute>%M</tt:Minute><tt:Second>%S</tt:Second></tt:Time><tt:Date>"
                "<tt:Year>%Y</tt:Year><tt:Month>%m</tt:Month><tt:Day>%d</tt:Day></tt:Date>"
                "</tt:UTCDateTime></SystemDateAndTime>"
            )
        if operation == "GetServices" and self.has_get_services:
            namespace = f"<Namespace>{self.media_namespace}</Namespace>"
            return f"<Service>{namespace}<XAddr>{media_url}</XAddr></Service>"
        if operation == "GetCapabilities":
            media = f"<tt:Media><tt:XAddr>{media_url}</tt:XAddr></tt:Media>"
            return f"<Capabilities>{media}</Capabilities>"
        if request.tag == f"{{{self.media_namespace}}}GetProfiles":
            return '<Profiles token="audio"/>' + "".join(map(self.format_profile, STREAM_SIZES))
        if request.tag == f"{{{self.media_namespace}}}GetStreamUri":
            url = escape(self.stream_url.format(token=request.findtext("{*}ProfileToken")))
            if self.media_namespace == MEDIA_2:
                return f"<Uri>{url}</Uri>"
            return f"<MediaUri><tt:Uri>{url}</tt:Uri></MediaUri>"
        return None

    def format_profile(self, token):
        resolution = (
            "<tt:Resolution><tt:Width>{}</tt:Width><tt:Height>{}</tt:Height></tt:Resolution>"
        ).format(*STREAM_SIZES[token])
        encoder = f"<tt:VideoEncoderConfiguration>{resolution}</tt:VideoEncoderConfiguration>"
        if self.media_namespace == MEDIA_2:
            encoder = f"<Configurations><VideoEncoder>{resolution}</VideoEncoder></Configurations>"
        return f'<Profiles token="{token}"><tt:Name>{token.title()}</tt:Name>{encoder}</Profiles>'


def has_valid_http_digest(authorization, path):
    def compute_md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    values = dict(re.findall(r'(\w+)="?([^",]*)', authorization))
    return bool(values) and values["response"] == compute_md5(
        compute_md5("admin", "camera", HTTP_PASSWORD),
        *("abc", values["nc"], values["cnonce"], "auth"),
        compute_md5("POST", path),
    )


@contextmanager
def run_onvif_camera(camera, certificate=None):
    """Serve `camera`, and set its `url`."""

    class RequestHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            camera.requests.append(content)
            status, body = self.create_response(ElementTree.fromstring(content))
            self.send_response(302 if camera.redirect_url else status)
            self.send_header("Location", camera.redirect_url)
            if status == 401:
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.send_header("WWW-Authenticate", 'Digest realm="camera", nonce="abc", qop=auth')
            self.end_headers()
            self.wfile.write(b"" if camera.redirect_url else format_envelope(body))

        def do_GET(self):
            camera.requests.append(b"")
            self.send_error(405)

        def create_response(self, envelope):
            request = envelope.find("{*}Body")[0]
            namespace, operation = request.tag[1:].split("}")
            if operation != "GetSystemDateAndTime":
                if not camera.uses_http_digest and not camera.has_valid_token(envelope):
                    return 400, NOT_AUTHORIZED
                authorization = self.headers.get("Authorization", "")
                if camera.uses_http_digest and not has_valid_http_digest(authorization, self.path):
                    return 401, ""
            result = camera.format_result(operation, request)
            if result is None or (namespace == DEVICE) == (self.path == "/media"):
                return 400, "<s:Fault/>"
            return 200, f'<{operation}Response xmlns="{namespace}">{result}</{operation}Response>'

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        camera.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield camera
        finally:
            server.shutdown()
