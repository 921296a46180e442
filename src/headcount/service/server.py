"""Starts the service from a site file, and handles its signals."""

import logging
import signal
import socket
import sys
import threading
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from types import FrameType

import uvicorn

from headcount.core.cpu import apply_thread_limit
from headcount.errors import HeadcountError, HistoryError, OutputError, UsageError
from headcount.inference.devices import Device
from headcount.inference.loading import load_predictor
from headcount.media.video.camera_url import redact_credentials
from headcount.service.api.app import create_app
from headcount.service.api.auth import AccessTokens, load_write_token
from headcount.service.api.setup import SetupContext
from headcount.service.config.loader import get_default_site_path
from headcount.service.config.schema import SiteConfig
from headcount.service.config.store import ConfigStore
from headcount.service.runtime import ServiceRuntime
from headcount.service.setup.discovery import WS_DISCOVERY_ADDRESS
from headcount.service.setup.site_editor import SiteEditor
from headcount.service.storage.database import get_default_data_directory

logger = logging.getLogger(__name__)


def run_server(
    site_file: Path | None,
    host: str | None = None,
    port: int | None = None,
    data_directory: Path | None = None,
    check_only: bool = False,
    device: Device = "cpu",
    thread_count: int | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. `host`, `port` and `thread_count` override the site file."""
    site_path = site_file or get_default_site_path(data_directory)
    config_store = ConfigStore(site_path, create_if_missing=site_file is None)
    site, web = config_store.site, config_store.site.web
    host, port = host or web.host, web.port if port is None else port
    family, address = _resolve_host(host, port, has_read_token=bool(web.read_token))
    thread_count = apply_thread_limit(site.thread_count if thread_count is None else thread_count)
    # With rooms, each inference gets one thread: cameras run in parallel, also beside an upload.
    camera_predictor = load_predictor(site.model, 1, device)
    photo_predictor = load_predictor(site.photo_model, 1 if site.rooms else thread_count, device)
    for predictor in (camera_predictor, photo_predictor):
        predictor.require_points()
    _log_config_warnings(site)
    if check_only:
        _check_sources_exist(site)
        logger.info("The settings are in order.")
        return

    listener = _open_listener(family, address, host, port)
    data_directory = data_directory or get_default_data_directory(config_store.path)
    setup_context: SetupContext | None
    try:
        runtime = ServiceRuntime(site, camera_predictor, data_directory, thread_count)
        setup_context = SetupContext(SiteEditor(config_store, runtime), WS_DISCOVERY_ADDRESS)
    except HistoryError as error:
        if site_file or site.rooms:
            raise
        # Counting photos needs no storage, so a second instance or a read-only home can do it.
        logger.warning("Rooms cannot be set up, but photos can be counted: %s", error)
        runtime = ServiceRuntime(site, None, None, thread_count)
        setup_context = data_directory = None
    tokens = AccessTokens(web.read_token, web.write_token or load_write_token(data_directory))
    config = uvicorn.Config(
        create_app(runtime, photo_predictor, tokens, setup_context),
        log_level="error",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=web.certificate_file,
        ssl_keyfile=web.key_file,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Uvicorn re-raises it on exit
    if setup_context and sys.platform != "win32":
        _install_reload_handler(config_store, runtime)
    url = _format_url(config.is_ssl, host, listener.getsockname()[1])
    startup_message = f"Serving on {url}"
    if setup_context and not site_file:
        startup_message += f"\nSite file: {site_path}"
    if setup_context and not web.write_token:
        purpose = "make changes" if site.rooms else "add a room"
        startup_message += f"\nSign in to {purpose}: {url}/#token={tokens.write_token}"
    with suppress(KeyboardInterrupt), runtime.run_workers():
        logger.info("%s", startup_message)
        _StreamClosingServer(config, runtime.stop_event).run([listener])


class _StreamClosingServer(uvicorn.Server):
    """Sets `stop_event` on exit. That ends the event streams, which Uvicorn would wait for."""

    def __init__(self, config: uvicorn.Config, stop_event: threading.Event) -> None:
        super().__init__(config)
        self._stop_event = stop_event

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stop_event.set()
        super().handle_exit(sig, frame)


def _install_reload_handler(config_store: ConfigStore, runtime: ServiceRuntime) -> None:
    """Reload the site file on SIGHUP, unless the signal means that the terminal was closed."""
    had_terminal = sys.stderr.isatty()

    def reload_site_file() -> None:
        try:
            config_store.reload_file(runtime.apply_config)
        except HeadcountError as error:
            logger.error("The site file was not reloaded: %s", error)
        else:
            _log_config_warnings(config_store.site)
            logger.info("Reloaded the site file")

    def handle_hangup(signal_number: int, frame: FrameType | None) -> None:
        if had_terminal and not sys.stderr.isatty():
            signal.raise_signal(signal.SIGTERM)
        else:  # a signal handler must not wait for locks
            threading.Thread(target=reload_site_file, daemon=True).start()

    signal.signal(signal.SIGHUP, handle_hangup)


def _resolve_host(host: str, port: int, has_read_token: bool) -> tuple[socket.AddressFamily, str]:
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UsageError(f"host must be an IP address or a resolvable name, got {host!r}") from None
    family, _, _, _, (address, *_) = min(candidates)  # AF_INET sorts before AF_INET6
    if not ip_address(address).is_loopback and not has_read_token:
        raise UsageError(
            f"host {host} is not a loopback address, so it needs two tokens: set "
            "HEADCOUNT_READ_TOKEN and HEADCOUNT_CHANGE_TOKEN, or read_token and change_token "
            "under [web]"
        )
    return family, str(address)


def _open_listener(
    family: socket.AddressFamily, address: str, host: str, port: int
) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        raise OutputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Inherited by connections. Nagle's algorithm would delay every response by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _format_url(is_tls: bool, host: str, port: int) -> str:
    url_host = f"[{host}]" if ":" in host else host
    return f"{'https' if is_tls else 'http'}://{url_host}:{port}"


def _check_sources_exist(site: SiteConfig) -> None:
    for room in site.rooms:
        for camera in room.cameras:
            if camera.source_path and not camera.source_path.exists():
                displayed_path = redact_credentials(str(camera.source_path))
                raise UsageError(f"{room.name}: {displayed_path} does not exist")


def _log_config_warnings(site: SiteConfig) -> None:
    for room in site.rooms:
        ventilation_settings = (
            room.area_m2,
            room.occupancy_category,
            room.airflow_per_person,
            room.design_population,
        )
        if any(ventilation_settings) and not room.ventilation:
            logger.warning("%s: outdoor-air demand requires both area_m2 and use", room.name)
    if site.web.camera_views and site.rooms:
        logger.warning("Blurred camera views are on; turn web.camera_views off after setup")
