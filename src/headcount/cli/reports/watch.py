"""Output of `headcount watch`: a live table, JSON Lines or CSV, followed by a summary."""

import sys

from rich.cells import cell_len

from headcount.analytics.summary import OccupancySummary
from headcount.cli.console import print_csv_rows, print_json, print_message
from headcount.cli.options import OutputFormat
from headcount.core.csv_output import escape_control_characters
from headcount.core.reading import Reading


class WatchReport:
    """JSON Lines and CSV have a row per reading; the table has one per change, and the last."""

    def __init__(self, output_format: OutputFormat) -> None:
        self._output_format, self.summary = output_format, OccupancySummary()
        self._is_terminal = sys.stdout.isatty()
        self._pending_row: str | None = None
        self._has_warned = False

    def add_reading(self, reading: Reading) -> None:
        previous_reading = self.summary.last_reading
        self.summary.add_reading(reading)
        if reading.warning and not self._has_warned:
            print_message(f"At {_format_duration(reading.time)}: {reading.warning}")
            self._has_warned = True
        if reading.gap_seconds:
            print_message(
                f"At {_format_duration(reading.time)}: no usable frame for "
                f"{reading.gap_seconds:.1f} s; crossings in that time are not counted"
            )
        if self._output_format == OutputFormat.table:
            self._print_table_row(reading, previous_reading)
            return
        if self._output_format == OutputFormat.jsonl:
            print_json(reading.as_json())
        else:
            zone_counts = {f"zone:{name}": count for name, count in reading.zones.items()}
            row = reading.as_csv_row() | zone_counts | _get_tracking_columns(reading)
            if previous_reading is None:
                print_csv_rows([[*row]])
            print_csv_rows([[*row.values()]])
        if reading.problem and (
            previous_reading is None or reading.problem != previous_reading.problem
        ):
            print_message(f"Unknown from {_format_duration(reading.time)}: {reading.problem}")

    def close(self) -> None:
        if self._pending_row is not None:
            print("" if self._is_terminal else self._pending_row, flush=True)
        summary = self.summary
        if summary.last_reading is None:
            return
        parts = [f"Watched {_format_duration(summary.last_reading.time)}"]
        if summary.peak_occupancy is not None:
            occupied_text = f"occupied {_format_duration(summary.occupied_seconds)}"
            if summary.occupied_seconds:
                occupied_text += f" ({summary.occupied_seconds / summary.known_seconds:.0%})"
            parts += [
                f"peak {summary.peak_occupancy:,} at {_format_duration(summary.peak_time)}",
                f"mean {summary.mean_occupancy:,.2f}",
                occupied_text,
            ]
        if summary.unknown_seconds or summary.peak_occupancy is None:
            parts.append(f"unknown {_format_duration(summary.unknown_seconds)}")
        print_message("; ".join(parts))
        for name, totals in summary.last_reading.lines.items():
            print_message(f"Line {name}: {totals['in']:,} in, {totals['out']:,} out")
        for name, dwell in summary.last_reading.dwell.items():
            if dwell.finished:
                print_message(
                    f"Zone {name}: finished stays {dwell.finished:,}; median {dwell.median:g} s; "
                    f"90th percentile {dwell.p90:g} s"
                )

    def _print_table_row(self, reading: Reading, previous_reading: Reading | None) -> None:
        line_totals = {
            f"{name} {direction}": total
            for name, totals in reading.lines.items()
            for direction, total in totals.items()
        }
        names = [*reading.zones, *line_totals]
        headers = ["Heads", "Occupancy", *map(escape_control_characters, names)]
        if previous_reading is None:
            print(f"{'Time':<10}", *headers, sep="  ")
        counts = [reading.heads, reading.occupancy, *reading.zones.values(), *line_totals.values()]
        cells = [
            str("?" if count is None else count).rjust(cell_len(header))
            for header, count in zip(headers, counts, strict=True)
        ]
        timestamp = f"{reading.clock:%H:%M:%S}" if reading.clock else _format_duration(reading.time)
        row = "  ".join([f"{timestamp:<10}", *cells])
        has_changed = previous_reading is None or _get_state(previous_reading) != _get_state(
            reading
        )
        self._pending_row = None if has_changed else row
        if has_changed and reading.problem:
            row += f"  {escape_control_characters(reading.problem)}"
        if self._is_terminal:  # an unchanged row is overwritten by the next
            print(f"\r{row}", end="\n" if has_changed else "", flush=True)
        elif has_changed:
            print(row, flush=True)


def _get_state(reading: Reading) -> tuple[object, ...]:
    return reading.occupancy, reading.zones, reading.lines, reading.problem


def _get_tracking_columns(reading: Reading) -> dict[str, object]:
    """Return the CSV columns of the lines. Dwell times are lists, so only JSON has them."""
    columns: dict[str, object] = {
        f"{direction}:{name}": total
        for name, totals in reading.lines.items()
        for direction, total in totals.items()
    }
    return columns | ({"gap_seconds": round(reading.gap_seconds, 3)} if columns else {})


def _format_duration(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
