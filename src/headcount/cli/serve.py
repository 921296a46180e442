"""`headcount serve`."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.options import Device, DeviceOption, ThreadsOption
from headcount.errors import MissingExtraError


def serve(
    site_file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SITE.toml]",
            help="Rooms and cameras. Without it, set them up in the browser.",
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="H", help="A non-loopback address requires tokens.", show_default="127.0.0.1"
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, show_default="8000")
    ] = None,
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data-dir",
            metavar="DIR",
            file_okay=False,
            help="Directory of the history and the drawn zones, and of the default site file.",
            show_default="SITE-data",
        ),
    ] = None,
    device: DeviceOption = Device.cpu,
    thread_count: ThreadsOption = None,
    check_only: Annotated[
        bool, typer.Option("--check", help="Validate the settings and exit.")
    ] = False,
) -> None:
    """Count a building's rooms, for a web page, Home Assistant, BACnet and Prometheus."""
    try:
        from headcount.service.server import run_server
    except ModuleNotFoundError as error:
        raise MissingExtraError("serve", error) from None

    run_server(site_file, host, port, data_directory, check_only, device.value, thread_count)
