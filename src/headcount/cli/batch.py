"""`headcount batch count` and `headcount batch watch`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from headcount.cli import options
from headcount.cli.console import create_progress_bar, print_message
from headcount.cli.watch import HoldOption

if TYPE_CHECKING:
    from headcount.batch import Outcome

app = typer.Typer(help="Count or watch an archive on Ray, to Parquet.", no_args_is_help=True)

SourcesArgument = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE...", help="Files, directories or s3://BUCKET/PREFIX URLs."),
]
OutputDirectoryOption = Annotated[
    str, typer.Option("--out", metavar="DIR", help="The result directory, or an S3 URL.")
]
AddressOption = Annotated[
    str | None, typer.Option(help="A running Ray cluster.", show_default="start a local one")
]
WorkersOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Maximum number of workers.", show_default="all cores"),
]
FpsOption = Annotated[
    float | None,
    typer.Option(metavar="N", help="Frame rate of raw streams; replaces every file's timestamps."),
]
WorkerThreadsOption = Annotated[
    int, typer.Option(min=1, metavar="N", help="Number of CPU threads of each worker.")
]


@app.command("count")
def count_archive(
    sources: SourcesArgument,
    output_directory: OutputDirectoryOption,
    model: options.ModelOption = None,
    zones: options.ZonesOption = None,
    address: AddressOption = None,
    workers: WorkersOption = None,
    threads: WorkerThreadsOption = 1,
    device: options.DeviceOption = options.Device.cpu,
) -> None:
    """Write one row per photo. The same command resumes."""
    from headcount import batch

    with _show_progress() as on_progress:
        outcome = batch.count(
            sources,
            output_directory,
            model,
            zones=zones,
            address=address,
            workers=workers,
            threads=threads,
            device=device.value,
            on_progress=on_progress,
        )
    _report_outcome(outcome, output_directory)


@app.command("watch")
def watch_archive(
    sources: SourcesArgument,
    output_directory: OutputDirectoryOption,
    model: options.ModelOption = None,
    interval_seconds: options.IntervalOption = 0.5,
    fps: FpsOption = None,
    zones: options.ZonesOption = None,
    threshold: options.ThresholdOption = None,
    hold_seconds: HoldOption = 8.0,
    dark_is_empty: options.DarkIsEmptyOption = False,
    address: AddressOption = None,
    workers: WorkersOption = None,
    threads: WorkerThreadsOption = 1,
    device: options.DeviceOption = options.Device.cpu,
) -> None:
    """Write one row per reading of each video file. The same command resumes."""
    from headcount import batch

    with _show_progress() as on_progress:
        outcome = batch.watch(
            sources,
            output_directory,
            model,
            every=interval_seconds,
            fps=fps,
            threshold=threshold,
            hold=hold_seconds,
            dark_is_empty=dark_is_empty,
            zones=zones,
            address=address,
            workers=workers,
            threads=threads,
            device=device.value,
            on_progress=on_progress,
        )
    _report_outcome(outcome, output_directory)


@contextmanager
def _show_progress() -> Iterator[Callable[[int, int], None]]:
    with create_progress_bar() as progress_bar:
        task_id = progress_bar.add_task("Reading", total=None)
        yield lambda completed, total: progress_bar.update(
            task_id, completed=completed, total=total
        )


def _report_outcome(outcome: "Outcome", output_directory: str) -> None:
    failures = f"; {outcome.failed:,} failed (see the column `error`)" if outcome.failed else ""
    print_message(f"Files read: {outcome.read:,}; done before: {outcome.skipped:,}{failures}")
    if outcome.warned:
        print_message(f"Too dense for the model: {outcome.warned:,} (see the column `warning`)")
    print_message(f"The results are in {output_directory}")
    raise typer.Exit(1 if outcome.failed else 0)
