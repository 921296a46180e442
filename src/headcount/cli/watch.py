"""`headcount watch`."""

import math
import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from headcount.cli import options
from headcount.errors import UsageError, VideoError

_PASSWORD_VARIABLE = "HEADCOUNT_CAMERA_PASSWORD"

HoldOption = Annotated[
    float,
    typer.Option(
        "--hold", metavar="SECONDS", help="How long someone no longer detected stays in occupancy."
    ),
]


def watch(
    source: Annotated[
        str,
        typer.Argument(
            envvar="HEADCOUNT_SOURCE",
            help="A video, a directory of frames, a webcam index, or a camera URL. "
            f"A URL with only a user name takes its password from {_PASSWORD_VARIABLE}.",
        ),
    ],
    model: options.ModelOption = None,
    interval_seconds: options.IntervalOption = 0.5,
    fps: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Frame rate of a directory (default 1) or of a raw video stream."
        ),
    ] = None,
    zones: options.ZonesOption = None,
    threshold: options.ThresholdOption = None,
    hold_seconds: HoldOption = 8.0,
    tracks_path: Annotated[
        Path | None,
        typer.Option(
            "--tracks", metavar="FILE", dir_okay=False, help="Save the tracks as MOTChallenge text."
        ),
    ] = None,
    heatmap_path: Annotated[
        Path | None,
        typer.Option(
            "--heatmap", metavar="FILE", dir_okay=False, help="Save a heat map of where heads were."
        ),
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Save the annotated frames as a video."),
    ] = None,
    blur: Annotated[
        bool, typer.Option("--blur", help="Blur each whole frame of the overlay video.")
    ] = False,
    plot_path: Annotated[
        Path | None,
        typer.Option("--plot", metavar="FILE", dir_okay=False, help="Save a plot of occupancy."),
    ] = None,
    duration: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop after this time.", show_default=False)
    ] = math.inf,
    dark_is_empty: options.DarkIsEmptyOption = False,
    ca_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="PEM certificates to trust for a TLS camera."),
    ] = None,
    verify_tls: Annotated[bool, typer.Option(help="Verify the camera's certificate.")] = True,
    use_proxy: Annotated[
        bool, typer.Option("--use-proxy", help="Connect to the camera through http_proxy.")
    ] = False,
    device: options.DeviceOption = options.Device.cpu,
    threads: options.ThreadsOption = None,
    output_format: options.FormatOption = options.OutputFormat.table,
) -> None:
    """Count people in a room or at a door, from a recording or a camera. Ctrl-C stops it."""
    if not duration > 0:
        raise UsageError(f"--duration must be > 0, got {duration}")
    from headcount.cli.reports.watch import WatchReport
    from headcount.media.video.camera_url import add_password
    from headcount.pipeline import watch as pipeline

    password = os.environ.get(_PASSWORD_VARIABLE)
    readings = pipeline.watch(
        add_password(source, password) if password else source,
        model,
        every=interval_seconds,
        fps=fps,
        zones=zones,
        threshold=threshold,
        hold=hold_seconds,
        tracks=tracks_path,
        heatmap=heatmap_path,
        overlay=overlay,
        blur=blur,
        dark_is_empty=dark_is_empty,
        device=device.value,
        threads=threads,
        ca_file=ca_file,
        verify_tls=verify_tls,
        use_proxy=use_proxy,
    )
    with ExitStack() as stack:
        plot = None
        if plot_path:
            # Deferred, because Matplotlib imports slowly.
            from headcount.visualization.occupancy_plot import OccupancyPlot

            pipeline.check_output_path(plot_path, Path(source))
            plot = OccupancyPlot(plot_path)
            stack.callback(plot.save)
        stack.enter_context(closing(readings))
        report = stack.enter_context(closing(WatchReport(output_format)))
        for reading in readings:
            report.add_reading(reading)
            if plot:
                plot.add_reading(reading)
            if reading.time >= duration:
                break
    last_reading = report.summary.last_reading
    if last_reading and last_reading.clock and report.summary.peak_occupancy is None:
        raise VideoError(f"the camera sent no usable frame: {last_reading.problem}")
