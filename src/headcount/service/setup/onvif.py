"""Asks an ONVIF camera for its streams. Credentials go only to that camera's host."""

import base64
import hashlib
import os
import ssl
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from headcount.errors import HeadcountError

_TIMEOUT_SECONDS = 5.0
_MAX_RESPONSE_BYTES = 4 << 20
_MIN_STREAM_HEIGHT = 480

_DEVICE = "http://www.onvif.org/ver10/device/wsdl"
_MEDIA_1 = "http://www.onvif.org/ver10/media/wsdl"
_MEDIA_2 = "http://www.onvif.org/ver20/media/wsdl"
_WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
_STREAM_PARAMETERS = {
    _MEDIA_1: '<StreamSetup xmlns:tt="http://www.onvif.org/ver10/schema">'
    "<tt:Stream>RTP-Unicast</tt:Stream><tt:Transport><tt:Protocol>RTSP</tt:Protocol>"
    "</tt:Transport></StreamSetup>",
    _MEDIA_2: "<Protocol>RTSP</Protocol>",
}
_CREDENTIALS_REJECTED = (
    "the camera rejected the user name or password; some cameras need a separate ONVIF user"
)
_NOT_ONVIF = (
    "the device gave no valid ONVIF answer; turn on ONVIF in the camera's settings, or enter its "
    "stream address (rtsp://...)"
)


class OnvifError(HeadcountError):
    """A camera's ONVIF service could not be used."""


class _UnsupportedError(OnvifError):
    """The camera answered, but not with the operation's result."""


class _UnauthorizedError(OnvifError):
    """The request is not repeated, because failed attempts can lock the camera's account."""


@dataclass(frozen=True)
class StreamProfile:
    token: str
    name: str
    width: int
    height: int


def select_default_profile(profiles: list[StreamProfile]) -> StreamProfile:
    """Return the stream that is cheapest to decode among those that resolve heads well."""
    adequate_profiles = [profile for profile in profiles if profile.height >= _MIN_STREAM_HEIGHT]
    if adequate_profiles:
        return min(adequate_profiles, key=lambda profile: profile.width * profile.height)
    return max(profiles, key=lambda profile: profile.height)


def parse_xml(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError):
        raise _UnsupportedError(_NOT_ONVIF) from None


def replace_host(url: str, host: str, schemes: tuple[str, ...]) -> str:
    """Return `url` with `host` and without credentials. Its scheme must be one of `schemes`."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in schemes:
            netloc = f"[{host}]" if ":" in host else host
            port_suffix = f":{parts.port}" if parts.port else ""
            return parts._replace(netloc=netloc + port_suffix).geturl()
    raise OnvifError(f"the camera gave an address that is not {' or '.join(schemes)}")


class OnvifClient:
    def __init__(self, device_url: str, username: str, password: str, verify_tls: bool) -> None:
        """Connect to the device service at `device_url`, and locate its media service."""
        self._device_url, self._username, self._password = device_url, username, password
        try:
            self._host = urlsplit(device_url).hostname or ""
        except ValueError:
            raise OnvifError("the camera's host must be a name or an IP address") from None
        self._tls_context = ssl.create_default_context()
        if not verify_tls:
            self._tls_context.check_hostname, self._tls_context.verify_mode = False, ssl.CERT_NONE
        self._clock_offset = self._measure_clock_offset()
        self._media_namespace, media_url = self._find_media_service()
        schemes = ("https",) if device_url.startswith("https") else ("http", "https")
        self._media_url = replace_host(media_url, self._host, schemes)

    def list_profiles(self) -> list[StreamProfile]:
        parameters = "<Type>All</Type>" if self._media_namespace == _MEDIA_2 else ""
        response = self._call(self._media_url, self._media_namespace, "GetProfiles", parameters)
        profiles = []
        for element in response.iterfind("{*}Profiles"):
            size = [
                element.findtext(f".//{{*}}Resolution/{{*}}{tag_name}")
                for tag_name in ("Width", "Height")
            ]
            with suppress(ValueError):  # a profile without a video encoder has no resolution
                width, height = (int(length or "") for length in size)
                name = element.findtext("{*}Name", "")
                profiles.append(StreamProfile(element.get("token", ""), name, width, height))
        if not profiles:
            raise OnvifError("the camera has no video stream; set one up in the camera's settings")
        return profiles

    def get_stream_url(self, profile_token: str) -> str:
        parameters = _STREAM_PARAMETERS[self._media_namespace]
        parameters += f"<ProfileToken>{escape(profile_token)}</ProfileToken>"
        response = self._call(self._media_url, self._media_namespace, "GetStreamUri", parameters)
        url = response.findtext(".//{*}Uri", "")
        return replace_host(url, self._host, ("rtsp", "rtsps", "http", "https"))

    def _measure_clock_offset(self) -> timedelta:
        """A camera rejects a password digest whose timestamp is far from its own clock."""
        with suppress(_UnsupportedError, _UnauthorizedError, ValueError, OverflowError):
            response = self._post(self._device_url, _DEVICE, "GetSystemDateAndTime", "", "")
            year, month, day, hour, minute, second = (
                int(response.findtext(f".//{{*}}UTCDateTime//{{*}}{unit}", ""))
                for unit in ("Year", "Month", "Day", "Hour", "Minute", "Second")
            )
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC) - datetime.now(UTC)
        return timedelta()

    def _find_media_service(self) -> tuple[str, str]:
        """Prefer Media2, which alone lists H.265 streams. Old cameras lack GetServices."""
        with suppress(_UnsupportedError):
            parameters = "<IncludeCapability>false</IncludeCapability>"
            urls = {
                service.findtext("{*}Namespace", "").strip(): service.findtext("{*}XAddr", "")
                for service in self._call(self._device_url, _DEVICE, "GetServices", parameters)
            }
            for namespace in (_MEDIA_2, _MEDIA_1):
                if namespace in urls:
                    return namespace, urls[namespace]
        parameters = "<Category>Media</Category>"
        response = self._call(self._device_url, _DEVICE, "GetCapabilities", parameters)
        return _MEDIA_1, response.findtext(".//{*}Media/{*}XAddr", "")

    def _call(self, url: str, namespace: str, operation: str, parameters: str) -> Element:
        header = self._format_security_header() if self._username else ""
        return self._post(url, namespace, operation, parameters, header)

    def _post(
        self, url: str, namespace: str, operation: str, parameters: str, header: str
    ) -> Element:
        envelope = (
            f'<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope">{header}<s:Body>'
            f'<{operation} xmlns="{namespace}">{parameters}</{operation}></s:Body></s:Envelope>'
        )
        content_type = f'application/soap+xml; charset=utf-8; action="{namespace}/{operation}"'
        request = urllib.request.Request(url, envelope.encode(), {"Content-Type": content_type})
        status, content = self._send_request(request, is_authenticated=bool(header))
        if status in (401, 403) or b"NotAuthorized" in content or b"FailedAuth" in content:
            raise _UnauthorizedError(_CREDENTIALS_REJECTED)
        response = parse_xml(content).find(f"{{*}}Body/{{*}}{operation}Response")
        if response is None:
            raise _UnsupportedError(_NOT_ONVIF)
        return response

    def _send_request(
        self, request: urllib.request.Request, is_authenticated: bool
    ) -> tuple[int, bytes]:
        # Unlike `build_opener`, this follows no redirect, uses no proxy and raises for no status.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler(context=self._tls_context))
        try:
            with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                status, content = response.status, response.read(_MAX_RESPONSE_BYTES)
                challenges = response.headers.get_all("WWW-Authenticate", [])
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                message = f"the camera's certificate failed verification ({cause.verify_message})"
                raise OnvifError(message) from None
            description = getattr(cause, "strerror", None) or "no valid answer"
            raise OnvifError(f"cannot reach the camera at {self._host}: {description}") from None
        if (
            status == 401
            and is_authenticated
            and (digest := self._create_digest(request, challenges))
        ):
            request.add_header("Authorization", f"Digest {digest}")
            return self._send_request(request, is_authenticated=False)
        return status, content

    def _create_digest(self, request: urllib.request.Request, challenges: list[str]) -> str | None:
        """Answer the first HTTP Digest challenge whose algorithm urllib supports."""
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        passwords.add_password(None, request.full_url, self._username, self._password)
        handler = urllib.request.HTTPDigestAuthHandler(passwords)
        for scheme, _, fields in (challenge.partition(" ") for challenge in challenges):
            if scheme.lower() == "digest":
                with suppress(ValueError, IndexError, URLError):
                    values = urllib.request.parse_keqv_list(urllib.request.parse_http_list(fields))
                    return handler.get_authorization(request, values)
        return None

    def _format_security_header(self) -> str:
        """Return a WS-Security UsernameToken, which contains a digest instead of the password."""
        nonce = os.urandom(16)
        creation_time = f"{datetime.now(UTC) + self._clock_offset:%Y-%m-%dT%H:%M:%SZ}"
        digest = hashlib.sha1(nonce + (creation_time + self._password).encode()).digest()
        return (
            f'<s:Header><Security xmlns="{_WSS}-wssecurity-secext-1.0.xsd"><UsernameToken>'
            f"<Username>{escape(self._username)}</Username>"
            f'<Password Type="{_WSS}-username-token-profile-1.0#PasswordDigest">'
            f"{base64.b64encode(digest).decode()}</Password>"
            f'<Nonce EncodingType="{_WSS}-soap-message-security-1.0#Base64Binary">'
            f"{base64.b64encode(nonce).decode()}</Nonce>"
            f'<Created xmlns="{_WSS}-wssecurity-utility-1.0.xsd">{creation_time}</Created>'
            "</UsernameToken></Security></s:Header>"
        )
