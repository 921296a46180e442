"""Camera URLs, their credentials, and the options for connecting to them."""

import hashlib
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from headcount.errors import UsageError

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_ESCAPING_HINT = "write / as %2F, # as %23 and ? as %3F in a password, and @ as %40 after the host"


@dataclass(frozen=True)
class CameraURL:
    """`name` is safe to display. It omits the path too, where many cameras take a password."""

    url: str = field(repr=False)
    name: str

    @property
    def is_rtsp(self) -> bool:
        return self.url.startswith("rtsp")

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith(("rtsps", "https"))

    @property
    def hostname(self) -> str:
        return urlsplit(self.name).hostname or ""

    @property
    def port(self) -> int:
        default_ports = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
        parts = urlsplit(self.name)
        return parts.port or default_ports[parts.scheme]


@dataclass(frozen=True)
class ConnectionOptions:
    """How to connect to a network camera.

    Attributes:
        ca_file: A PEM file of certificates to trust instead of the system's.
        verify_tls: Whether to verify the certificate of an https or rtsps camera.
        use_proxy: Whether to honor the `http_proxy` environment variable.
    """

    ca_file: Path | None = None
    verify_tls: bool = True
    use_proxy: bool = False

    def __post_init__(self) -> None:
        if self.ca_file is None:
            return
        if not self.verify_tls:
            raise UsageError("ca_file has no effect when verify_tls is false; set only one of them")
        try:
            ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            cause = "no certificate found" if isinstance(error, ssl.SSLError) else error.strerror
            raise UsageError(
                f"ca_file must be a PEM certificate file, got {self.ca_file}: {cause}"
            ) from None


def parse_camera_url(source: str) -> CameraURL | None:
    """Return None if `source` is not a URL. Errors omit `source`, which may hold a password."""
    url_match = re.fullmatch(r"([a-zA-Z][a-zA-Z0-9+.-]+)://(.*)", source.strip(), re.DOTALL)
    if url_match is None:
        return None
    scheme, remainder = url_match[1].lower(), url_match[2]
    if scheme not in _SCHEMES:
        raise UsageError(f"the camera URL's scheme must be one of {', '.join(_SCHEMES)}")
    credentials, _, location = remainder.rpartition("@")
    if re.search("[/?#]", credentials):
        if ":" in credentials:  # a wrong split would send the password to another host
            raise UsageError(f"the camera URL is ambiguous: {_ESCAPING_HINT}")
        credentials, location = "", remainder
    host_match = re.match(r"(\[[0-9a-fA-F:.%\w]+\]|[\w.-]+)(?::([0-9]{1,5}))?(?=[/?#]|$)", location)
    if host_match is None or int(host_match[2] or 0) > 65535:
        raise UsageError(f"the camera URL must be {scheme}://user:password@host:port/path")
    if credentials:
        credentials = quote(credentials, safe="%:", errors="surrogateescape") + "@"
    return CameraURL(f"{scheme}://{credentials}{location}", f"{scheme}://{host_match[0]}")


def add_credentials(source: str, user: str, password: str) -> str:
    """Insert `user` and `password`, which may contain any character, into the URL `source`."""
    return source.replace("://", f"://{_percent_encode(user)}:{_percent_encode(password)}@", 1)


def add_password(source: str, password: str) -> str:
    """Insert `password` if `source` is a URL with a user name and no password."""
    return re.sub(
        r"^(\w+://[^:/?#]+)@", lambda match: f"{match[1]}:{_percent_encode(password)}@", source
    )


def _percent_encode(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")


def compute_source_fingerprint(source: str) -> str:
    """Return a stable camera identifier that does not depend on the credentials in `source`."""
    redacted_source = re.sub(
        r"(?<=://)[^/]*@|(?<![a-zA-Z])(?i:user|pass|pwd|token|auth|key)\w*=[^&;/]*?(?=[&;/]|_\w+=|$)",
        "",
        source,
    )
    return hashlib.sha256(redacted_source.encode(errors="replace")).hexdigest()[:16]


def redact_credentials(source: str) -> str:
    """Make a nonexistent path safe to display: it may be a mistyped URL with a password."""
    may_hold_secret = re.search(r":.*@|pass|pwd|token|^\W*(rtsp|http)", source, re.I | re.DOTALL)
    return "the source (not shown, as it may hold a password)" if may_hold_secret else source
