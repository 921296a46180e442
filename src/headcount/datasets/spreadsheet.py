"""CSV files as spreadsheets save them: any delimiter, a title above the header, local numbers."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from headcount.datasets.parsing import read_text
from headcount.errors import DatasetError

SPREADSHEET_SUFFIXES = (".csv", ".tsv")

_MAX_HEADER_LINE = 50
_GROUPED_INTEGER = r"[-+]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+"  # such as 1,234,567
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")  # or a Swiss apostrophe

Row = tuple[str, dict[str, str]]  # the location, and the cells by column name


@dataclass(frozen=True)
class Spreadsheet:
    """A CSV file whose header has been located. `columns` are in lower case."""

    path: Path
    delimiter: str
    header_line: int
    columns: list[str]
    body: str

    def read_rows(self) -> Iterator[Row]:
        """Yield the data rows, skipping blank rows and repeated headers."""
        reader = csv.reader(
            io.StringIO(self.body), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )

        def get_location() -> str:
            return f"{self.path}, line {self.header_line + reader.line_num}"

        column_count = len(self.columns)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[column_count:]):
                    raise DatasetError(
                        f"{get_location()}: more cells ({len(cells)}) than columns "
                        f"({column_count}); quote any value that contains {self.delimiter!r}"
                    )
                if any(cells) and [cell.lower() for cell in cells] != self.columns:
                    padded_cells = cells + [""] * column_count
                    yield get_location(), dict(zip(self.columns, padded_cells, strict=False))
        except csv.Error as error:
            raise DatasetError(f"{get_location()}: {error}") from None

    def check_unique_columns(self, names: Collection[str]) -> None:
        for name in names:
            if (count := self.columns.count(name)) > 1:
                raise DatasetError(
                    f"{self.path}, line {self.header_line}: expected one column {name}, got {count}"
                )


def open_spreadsheet(path: Path, headers: Collection[Collection[str]]) -> Spreadsheet | None:
    """Locate the first line that has all columns of one of `headers`; None if there is none."""
    lines = read_text(path).split("\n", _MAX_HEADER_LINE)
    for line_number, line in enumerate(lines[:_MAX_HEADER_LINE], 1):
        for delimiter in ",;\t":
            columns = [cell.strip(' "\r\xa0').lower() for cell in line.split(delimiter)]
            if any(set(header) <= set(columns) for header in headers):
                body = "\n".join(lines[line_number:])
                return Spreadsheet(path, delimiter, line_number, columns, body)
    return None


def detect_decimal_separator(cells: Sequence[tuple[str, str]], delimiter: str) -> str:
    """Infer the separator from the first unambiguous number, and check that all `cells` agree.

    Each cell is a location and its text.
    """
    unambiguous_separators = (
        last_separator[0]
        for _, text in cells
        if (last_separator := re.search(r"[.,](?=[^.,]*$)", text))
        and not re.fullmatch(_GROUPED_INTEGER.format(separator=last_separator[0]), text)
    )
    detected_separator = next(unambiguous_separators, None)
    decimal = detected_separator or ("," if delimiter == ";" else ".")
    thousands = "," if decimal == "." else "."
    grouped_number = _GROUPED_INTEGER.format(separator=thousands) + rf"(\{decimal}\d*)?"
    for location, text in cells:
        # A tab delimiter implies no locale, so 1.234 may equally mean 1234.
        is_ambiguous = not detected_separator and delimiter == "\t" and decimal in text
        if is_ambiguous or (
            thousands in text and not (detected_separator and re.fullmatch(grouped_number, text))
        ):
            raise DatasetError(
                f"{location}: the number {text} is ambiguous; use one decimal separator "
                "throughout the file, and no thousands separator"
            )
    return decimal


def normalize_number(text: str, decimal_separator: str) -> str:
    """Rewrite a number that `detect_decimal_separator` has checked in `float` syntax."""
    text = _THOUSANDS_SPACE.sub("", text)
    return text.replace("," if decimal_separator == "." else ".", "").replace(",", ".")
