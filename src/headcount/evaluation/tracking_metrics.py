"""IDF1 (Ristani et al., ECCV Workshops 2016) and line crossing errors, against labeled tracks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from headcount.analytics.line_geometry import compute_line_distances, intersect_steps
from headcount.analytics.zones import Line, Zones
from headcount.core.array_types import Points
from headcount.core.events import Crossing
from headcount.core.reading import Reading
from headcount.core.results import People
from headcount.datasets.benchmarks.mot import TrackSequence
from headcount.errors import DatasetError
from headcount.evaluation.count_metrics import Metrics
from headcount.evaluation.point_metrics import match_points

DEFAULT_LINES = tuple(
    Line(name=f"x={x}", points=((x, 0), (x, 1))) for x in (0.2, 0.35, 0.5, 0.65, 0.8)
)
_MATCH_SECONDS = 1.0
_TRUE_MARGIN = 0.5  # head sizes on each side of a line; it absorbs the jitter of labeled boxes


@dataclass(frozen=True)
class TrackingCounts:
    """The sums from which the metrics follow. Add instances to pool sequences."""

    frames: int = 0
    true_heads: int = 0
    predicted_heads: int = 0
    identified_heads: int = 0
    true_in: int = 0
    true_out: int = 0
    predicted_in: int = 0
    predicted_out: int = 0
    matched_crossings: int = 0

    def __add__(self, other: "TrackingCounts") -> "TrackingCounts":
        return TrackingCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def compute_metrics(self) -> Metrics:
        """An F1 with nothing true and nothing predicted is 1."""
        head_count, matched_count = self.true_heads + self.predicted_heads, self.matched_crossings
        missed_count = self.true_in + self.true_out - matched_count
        false_count = self.predicted_in + self.predicted_out - matched_count
        error_count = missed_count + false_count
        return {
            "frames": self.frames,
            "idf1": 2 * self.identified_heads / head_count if head_count else 1.0,
            "true_in": self.true_in,
            "in": self.predicted_in,
            "true_out": self.true_out,
            "out": self.predicted_out,
            "missed_crossings": missed_count,
            "false_crossings": false_count,
            "crossing_errors": error_count,
            "crossing_f1": 1 - error_count / (2 * matched_count + error_count or 1),
        }


def score_readings(
    sequence: TrackSequence, zones: Zones, readings: Iterable[Reading]
) -> TrackingCounts:
    """Score identities in the frames of `readings`, and crossings over the whole sequence."""
    pair_counts: Counter[tuple[int, int]] = Counter()
    crossings: list[Crossing] = []
    frame_count = true_count = predicted_count = 0
    image_size = None
    for reading in readings:
        frame_index, people = reading.frame or 0, reading.people
        rows = np.arange(*sequence.frame_indices.searchsorted([frame_index, frame_index + 1]))
        frame_count += 1
        true_count += int((~sequence.is_ignored[rows]).sum())
        crossings += reading.crossings
        if people is not None:
            image_size = (people.width, people.height)
            pairs, scored_count = _pair_heads(sequence, rows, people)
            pair_counts.update(pairs)
            predicted_count += scored_count
    if image_size is None:
        raise DatasetError(f"{sequence.frame_directory} has no usable frame")
    true_crossings = [
        crossing
        for line in zones.lines
        for crossing in find_true_crossings(
            sequence, line.name, zones.normalize_line(line) * image_size
        )
    ]
    true_totals, totals = (
        Counter(group_crossing.direction for group_crossing in group)
        for group in (true_crossings, crossings)
    )
    return TrackingCounts(
        frame_count,
        true_count,
        predicted_count,
        count_identified_heads(pair_counts),
        true_totals["in"],
        true_totals["out"],
        totals["in"],
        totals["out"],
        count_matched_crossings(true_crossings, crossings),
    )


def count_identified_heads(pair_counts: Counter[tuple[int, int]]) -> int:
    """Return IDTP, from the number of frames in which each (true ID, predicted ID) matches."""
    if not pair_counts:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in np.transpose([*pair_counts]))
    matrix = np.zeros((rows.max() + 1, columns.max() + 1))
    matrix[rows, columns] = [*pair_counts.values()]
    return int(matrix[linear_sum_assignment(matrix, maximize=True)].sum())


def find_true_crossings(sequence: TrackSequence, name: str, vertices: Points) -> list[Crossing]:
    """A labeled head crosses when it goes from clear of the line, through it, to clear again."""
    crossings = []
    for track_id in np.unique(sequence.track_ids[~sequence.is_ignored]).tolist():
        rows = np.flatnonzero((sequence.track_ids == track_id) & ~sequence.is_ignored)
        points, times = sequence.head_points[rows], sequence.frame_indices[rows] / sequence.fps
        distances = compute_line_distances(vertices, points, sequence.head_sizes[rows])
        clear_rows = np.flatnonzero(distances >= _TRUE_MARGIN)
        net_counts, fractions = intersect_steps(vertices, points[:-1], points[1:])
        totals = np.r_[0, net_counts.cumsum()][clear_rows]
        for index in np.flatnonzero(np.diff(totals)).tolist():
            step = np.flatnonzero(net_counts[: clear_rows[index + 1]])[-1]
            time = times[step] + fractions[step] * (times[step + 1] - times[step])
            is_inward = totals[index + 1] > totals[index]
            crossings.append(Crossing(name, "in" if is_inward else "out", float(time), track_id))
    return crossings


def count_matched_crossings(expected: Sequence[Crossing], predicted: Sequence[Crossing]) -> int:
    """Match one to one, on the same line and in the same direction, within one second."""
    keys = [*{(crossing.line, crossing.direction) for crossing in (*expected, *predicted)}]

    def convert_to_points(crossings: Sequence[Crossing]) -> Points:
        # Crossings with different keys are farther apart than the radius.
        rows = [
            (
                group_crossing.time,
                2 * _MATCH_SECONDS * keys.index((group_crossing.line, group_crossing.direction)),
            )
            for group_crossing in crossings
        ]
        return np.reshape(rows, (-1, 2))

    points = convert_to_points(expected), convert_to_points(predicted)
    return int(match_points(*points, _MATCH_SECONDS).sum())


def _pair_heads(
    sequence: TrackSequence, rows: NDArray[np.intp], people: People
) -> tuple[list[tuple[int, int]], int]:
    """Return the (true ID, predicted ID) that can match, and how many predictions are scored."""
    assert people.track_ids is not None
    regions, is_ignored = sequence.head_regions[rows, None], sequence.is_ignored[rows]
    is_in_range = (people.points >= regions[..., :2]) & (people.points <= regions[..., 2:])
    is_inside = is_in_range[..., 0] & is_in_range[..., 1]
    is_scored = is_inside[~is_ignored].any(axis=0) | ~is_inside[is_ignored].any(axis=0)
    true_indices, predicted_indices = np.nonzero(is_inside[~is_ignored])
    true_ids = sequence.track_ids[rows[~is_ignored][true_indices]].tolist()
    pairs = [*zip(true_ids, people.track_ids[predicted_indices].tolist(), strict=True)]
    return pairs, int(is_scored.sum())
