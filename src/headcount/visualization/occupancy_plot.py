"""A step plot of occupancy over time."""

import io
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from headcount.core.filesystem import check_writable, write_atomically
from headcount.core.reading import Reading
from headcount.errors import UsageError

# Without dates, an identical rerun produces the same bytes and so creates no backup.
_METADATA_BY_SUFFIX = {".png": None, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_TIME_UNITS = (("hours", 3600), ("minutes", 60))


class OccupancyPlot:
    """Stores only the readings at which a count changes."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _METADATA_BY_SUFFIX:
            raise UsageError(
                f"plot must end in one of {', '.join(_METADATA_BY_SUFFIX)}, got {path}"
            )
        check_writable(path)
        self._path, self._end_time = path, 0.0
        self._labels: list[str] = []
        self._times: list[float] = []
        self._counts: list[tuple[int | None, ...]] = []

    def add_reading(self, reading: Reading) -> None:
        counts = (reading.occupancy, *reading.zones.values())
        self._labels, self._end_time = ["Occupancy", *reading.zones], reading.time
        if not self._counts or self._counts[-1] != counts:
            self._times.append(reading.time)
            self._counts.append(counts)

    def save(self) -> None:
        """Write the plot, unless there are no readings."""
        if not self._counts:
            return
        # Rendering to memory first, because the PDF backend mishandles write errors.
        buffer, suffix = io.BytesIO(), self._path.suffix.lower()
        with matplotlib.rc_context({"svg.hashsalt": "headcount"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the font may lack a zone name's characters
            figure = self._create_figure()
            figure.savefig(buffer, format=suffix[1:], metadata=_METADATA_BY_SUFFIX[suffix])
        with write_atomically(self._path) as temporary_path:
            temporary_path.write_bytes(buffer.getvalue())

    def _create_figure(self) -> Figure:
        unit, unit_seconds = next(
            ((name, seconds) for name, seconds in _TIME_UNITS if self._end_time >= 3 * seconds),
            ("seconds", 1),
        )
        edges = np.array([*self._times, max(self._end_time, self._times[-1] + 0.1)]) / unit_seconds
        counts = np.array(self._counts, np.float64)  # None becomes NaN
        occupancy, *zone_counts = counts.T
        figure = Figure(figsize=(10, 3.5), dpi=120, layout="constrained")
        axes = figure.subplots()
        handles = [axes.stairs(occupancy, edges, fill=True, color="#a9c9e8")]
        handles += [axes.stairs(zone, edges, baseline=None, linewidth=2) for zone in zone_counts]
        y_max = np.nan_to_num(counts).max() + 1
        labels, is_unknown = self._labels, np.isnan(occupancy)
        if is_unknown.any():
            handles.append(
                axes.stairs(is_unknown * y_max, edges, fill=True, color="0.88", zorder=0)
            )
            labels = [*labels, "Unknown"]
        if len(handles) > 1:
            for text in figure.legend(handles, labels, loc="outside right upper").get_texts():
                text.set_parse_math(False)  # a zone name may contain dollar signs
        axes.set(xlabel=f"Time in {unit}", ylabel="People", xlim=edges[[0, -1]], ylim=(0, y_max))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        return figure
