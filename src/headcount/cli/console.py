"""Terminal output: results go to standard output, messages and progress to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Column, Table

from headcount.core.csv_output import escape_control_characters, write_csv_rows

_UNWRAPPED_WIDTH = 10_000

# Markup is off because messages contain users' file names.
stderr_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class ConsoleLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


def print_message(text: str) -> None:
    stderr_console.print("\n".join(map(escape_control_characters, text.split("\n"))))


def print_error(error: Exception) -> None:
    stderr_console.print(f"Error: {escape_control_characters(error)}", style="red")


def create_progress_bar(enabled: bool = True) -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=stderr_console,
        transient=True,
        redirect_stdout=False,
        disable=not (enabled and stderr_console.is_terminal),
    )


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record), flush=True)


def print_csv_rows(rows: Iterable[Sequence[object]]) -> None:
    write_csv_rows(sys.stdout, rows)


def print_table(columns: Sequence[str | Column], rows: Iterable[Sequence[object]]) -> None:
    """Cells are escaped here; the caller escapes headers that contain users' text."""
    table = Table(*columns, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"  # a truncated file name would be ambiguous
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    width = None if sys.stdout.isatty() else _UNWRAPPED_WIDTH
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def format_metric(value: float) -> str:
    if float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:.4f}" if abs(value) < 1 else f"{value:,.2f}"
