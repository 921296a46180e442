"""`headcount report`."""

from pathlib import Path
from typing import Annotated

import typer

from headcount.cli.console import print_message
from headcount.errors import MissingExtraError


def report(
    output_path: Annotated[
        Path, typer.Option("--out", metavar="FILE", dir_okay=False, help="The HTML file to write.")
    ],
    site_file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SITE.toml]", help="The site file, if `headcount serve` was given one."
        ),
    ] = None,
    days: Annotated[float, typer.Option(metavar="N", help="The period, which ends now.")] = 7,
    data_directory: Annotated[
        Path | None,
        typer.Option(
            "--data-dir",
            metavar="DIR",
            file_okay=False,
            help="The data directory, if `headcount serve` was given one.",
            show_default="SITE-data",
        ),
    ] = None,
) -> None:
    """Write an HTML report of a site's rooms: use, visitors, waiting time and accuracy."""
    try:
        from headcount.service.report.site_report import write_site_report
    except ModuleNotFoundError as error:
        raise MissingExtraError("serve", error) from None

    write_site_report(site_file, data_directory, days, output_path)
    print_message(f"Wrote {output_path}")
