"""CSV formatting and escaping, so that users' text is never run as a formula or terminal code."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO

_CONTROL_OR_SURROGATE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Format `rows`, prefixing an apostrophe to text that a spreadsheet would evaluate."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row]
        for row in rows
    )
    return buffer.getvalue()


def write_csv_rows(file: IO[str], rows: Iterable[Sequence[object]]) -> None:
    file.write(format_csv(rows))
    file.flush()


def is_formula(text: str) -> bool:
    return text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))


def format_path_cell(path: str) -> str:
    """Prefix `./` to a path that starts like a formula, or with a space that readers strip."""
    return f"./{path}" if is_formula(path) or path[:1].isspace() else path


def escape_control_characters(value: object) -> str:
    """Backslash-escape control characters, and the surrogates of undecodable file names."""
    return _CONTROL_OR_SURROGATE.sub(
        lambda match: match[0].encode("unicode_escape").decode(), str(value)
    )
