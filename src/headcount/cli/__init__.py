"""The `headcount` command. Commands import their dependencies lazily, to keep `--help` fast."""

import atexit
import gc
import io
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import headcount
from headcount.cli import batch, count, evaluate, models, report, robustness, serve, train, watch
from headcount.cli.console import ConsoleLogHandler, print_error
from headcount.core.filesystem import replace_termination_handlers
from headcount.errors import HeadcountError, UsageError

_LOG_HANDLER = ConsoleLogHandler()

app = typer.Typer(
    help="Find every person in a picture.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    count.count,
    watch.watch,
    serve.serve,
    report.report,
    evaluate.evaluate,
    train.train,
    robustness.robustness,
    models.models,
):
    app.command()(command)
app.add_typer(batch.app, name="batch")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"headcount {headcount.__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None: ...


def run_command(arguments: Sequence[str] | None = None) -> None:
    """Run one command, by default that of `sys.argv`. Always raises `SystemExit`."""
    warnings.filterwarnings("ignore", module="PIL")  # an unusable image raises an error instead
    logger = logging.getLogger("headcount")
    logger.addHandler(_LOG_HANDLER)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="headcount")
    except (HeadcountError, OSError) as error:
        print_error(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def main() -> None:
    """Configure the process, then run the command."""
    atexit.register(gc.freeze)  # the final garbage collection takes a tenth of a short command
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows uses cp1252 for redirected streams
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Every command then cleans up after SIGTERM and SIGHUP as it does after Ctrl-C.
    replace_termination_handlers(signal.SIG_DFL, signal.default_int_handler)
    run_command()
