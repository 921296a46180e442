"""`headcount count`."""

import gc
import re
from pathlib import Path
from typing import Annotated

import typer

from headcount.cli import options
from headcount.core.filesystem import check_not_input
from headcount.errors import UsageError

# A "file not found" message would print the password that such a URL may contain.
_CAMERA_URL_PATTERN = re.compile(r"rtsps?://|https?://.*@", re.IGNORECASE)

OverlayOption = Annotated[
    Path | None,
    typer.Option(
        "--overlay", metavar="DIR", file_okay=False, help="Save each photo with its points drawn."
    ),
]
MapsOption = Annotated[
    Path | None,
    typer.Option(
        "--maps", metavar="DIR", file_okay=False, help="Save likelihood, mask and density maps."
    ),
]
PointsOption = Annotated[
    Path | None,
    typer.Option(
        "--points",
        metavar="FILE",
        dir_okay=False,
        help="Save every point: .csv, .xml for CVAT or .json for Label Studio.",
    ),
]


MergeOption = Annotated[
    bool,
    typer.Option("--merge", help="Give one total for overlapping photos or a panning video."),
]
GroundOption = Annotated[
    Path | None,
    typer.Option(
        "--ground",
        metavar="FILE",
        help="A TOML file of four ground points and their distances, for people per m².",
    ),
]
RecordOption = Annotated[
    Path | None,
    typer.Option(
        "--record",
        metavar="FILE",
        dir_okay=False,
        help="Save a self-contained HTML record to cite.",
    ),
]


def count(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Photos or directories; with --merge, also video."),
    ],
    model: options.ModelOption = None,
    merge: MergeOption = False,
    overlay_directory: OverlayOption = None,
    maps_directory: MapsOption = None,
    points_path: PointsOption = None,
    record_path: RecordOption = None,
    zones_path: options.ZonesOption = None,
    ground_path: GroundOption = None,
    threshold: options.ThresholdOption = None,
    device: options.DeviceOption = options.Device.cpu,
    threads: options.ThreadsOption = None,
    output_format: options.FormatOption = options.OutputFormat.table,
) -> None:
    """Count the people in photos."""
    if any(map(_CAMERA_URL_PATTERN.match, paths)):
        raise UsageError(
            "PATH must be a photo or directory, got a camera URL; use `headcount watch`"
        )
    if merge and maps_directory:
        raise UsageError("--maps applies to single photos, and cannot be combined with --merge")
    for output_path in filter(None, (points_path, record_path)):
        check_not_input(output_path, [*paths, model, zones_path, ground_path])
    gc.disable()  # until the first result: imports allocate many objects and no garbage
    from headcount.analytics.zones import load_zones
    from headcount.cli.count_run import CountRun, count_separately
    from headcount.cli.reports.count import CountReport
    from headcount.core.cpu import apply_thread_limit

    zones, ground = load_zones(zones_path), None
    if ground_path:
        from headcount.analytics.ground_plane import load_ground_plane

        ground = load_ground_plane(ground_path)
    run = CountRun(
        paths=paths,
        model=model,
        threshold=threshold,
        device=device.value,
        thread_count=apply_thread_limit(threads),
        zones=zones,
        ground=ground,
        overlay_directory=overlay_directory,
        maps_directory=maps_directory,
        points_path=points_path,
        record_path=record_path,
    )
    predictor = run.load_predictor(run.thread_count)
    predictor.require_points()
    if maps_directory and not predictor.has_maps:
        raise UsageError(f"--maps needs a model with likelihood maps; {model} predicts only boxes")
    report = CountReport(output_format, zones.zones, has_ground=ground is not None)
    if merge:
        from headcount.cli.count_merged import count_merged

        gc.enable()
        count_merged(run, report)
    else:
        count_separately(run, report)
    raise typer.Exit(1 if report.has_errors else 0)
