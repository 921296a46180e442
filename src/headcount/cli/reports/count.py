"""The results of `headcount count` as a table, JSON Lines or CSV."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from rich.table import Column

from headcount.analytics.zones import Zone
from headcount.cli import console
from headcount.cli.options import OutputFormat
from headcount.core.csv_output import escape_control_characters, format_path_cell
from headcount.core.merged_count import MergedCount
from headcount.core.results import People

if TYPE_CHECKING:
    from headcount.analytics.density import DensityMap

MERGED_SOURCE = "(merged total)"
_CSV_COLUMNS = ("source", "width", "height", "count", "count_low", "count_high", "error", "warning")
_DENSITY_HEADERS = {"mean_per_m2": "Mean per m²", "peak_per_m2": "Peak per m²"}  # by CSV column


class CountReport:
    """JSON and CSV are streamed. The table is printed at the end, so that its columns align."""

    def __init__(
        self, output_format: OutputFormat, zones: Sequence[Zone], has_ground: bool
    ) -> None:
        self._output_format = output_format
        self._optional_headers = {  # by CSV column
            **{f"zone:{zone.name}": zone.name for zone in zones},
            **{f"people_per_m2:{z.name}": f"{z.name} per m²" for z in zones if z.area_m2},
            **(_DENSITY_HEADERS if has_ground else {}),
        }
        self._csv_columns = (*_CSV_COLUMNS, *self._optional_headers)
        self._table_rows: list[tuple[str, ...]] = []
        self.image_count = self._people_count = self._failure_count = self._warning_count = 0
        self.has_errors = False
        self.streams_to_terminal = output_format != OutputFormat.table and sys.stdout.isatty()

    def add_result(self, source: str, people: People, density: "DensityMap | None" = None) -> None:
        self._add_row(source, people, people, density)
        self.image_count += 1
        self._people_count += len(people)
        self._warning_count += bool(people.warning)

    def add_failure(self, source: str, error: Exception) -> None:
        """Report an input that could not be counted."""
        self.add_error(error)
        if self._output_format == OutputFormat.jsonl:
            console.print_json({"source": source, "error": str(error)})
        elif self._output_format == OutputFormat.csv:
            self._print_csv_row(source, {"error": str(error)})
        self._failure_count += 1

    def add_error(self, error: Exception) -> None:
        console.print_error(error)
        self.has_errors = True

    def print_summary(self) -> None:
        self._print_table()
        if self.image_count + self._failure_count > 1:
            summary = f"Photos counted: {self.image_count:,}; people: {self._people_count:,}"
            if self._warning_count:
                summary += f", perhaps far more ({self._warning_count:,} too dense)"
            if self._failure_count:
                summary += f"; {self._failure_count:,} failed"
            if self.image_count > 1:
                summary += "\nThis sum counts overlaps twice. For views of one crowd, use --merge."
            console.print_message(summary)

    def print_merged_total(self, merged: MergedCount, density: "DensityMap | None") -> None:
        """End the report of `--merge`, in place of `print_summary`."""
        self._add_row(MERGED_SOURCE, merged.people, merged, density)
        self._print_table()
        summary = f"Views merged: {len(merged.views):,}; people, each once: {len(merged):,}"
        if self._failure_count:
            summary += f"; {self._failure_count:,} left out"
        console.print_message(summary)

    def _add_row(
        self,
        source: str,
        people: People,
        json_result: People | MergedCount,
        density: "DensityMap | None",
    ) -> None:
        if people.warning:
            console.print_message(f"{source}: {people.warning}")
        if density and density.unmapped_count:
            console.print_message(
                f"{source}: the density omits {density.unmapped_count:,} people who are far from "
                "the ground points"
            )
        if self._output_format == OutputFormat.jsonl:
            density_fields = {"density": density.as_json()} if density else {}
            console.print_json({"source": source, **json_result.as_json(), **density_fields})
            return
        low, high = people.count_range or (None, None)
        values = _collect_optional_values(people, density)
        if self._output_format == OutputFormat.csv:
            cells = people.width, people.height, len(people), low, high, None, people.warning
            self._print_csv_row(
                source, {**dict(zip(_CSV_COLUMNS[1:], cells, strict=True)), **values}
            )
        else:
            count_range = f"{low:,} to {high:,}" if people.count_range else "too dense"
            texts = (f"{values[key]:,}" if key in values else "" for key in self._optional_headers)
            self._table_rows.append((source, f"{len(people):,}", count_range, *texts))

    def _print_table(self) -> None:
        if self._table_rows:
            optional_headers = map(escape_control_characters, self._optional_headers.values())
            headers = ("People", "90% range", *optional_headers)
            number_columns = (Column(header, justify="right", no_wrap=True) for header in headers)
            console.print_table(["Photo", *number_columns], self._table_rows)

    def _print_csv_row(self, source: str, cells: Mapping[str, object]) -> None:
        if not self.image_count + self._failure_count:
            console.print_csv_rows([self._csv_columns])
        cells = {**cells, "source": format_path_cell(source)}
        console.print_csv_rows([[cells.get(column) for column in self._csv_columns]])


def _collect_optional_values(people: People, density: "DensityMap | None") -> dict[str, float]:
    """Return the zones' counts and all densities, by CSV column."""
    densities = {f"people_per_m2:{name}": value for name, value in people.people_per_m2.items()}
    if density:
        densities |= {"mean_per_m2": density.mean_per_m2, "peak_per_m2": density.peak_per_m2}
    return {
        **{f"zone:{name}": count for name, count in people.zones.items()},
        **{column: round(value, 3) for column, value in densities.items()},
    }
