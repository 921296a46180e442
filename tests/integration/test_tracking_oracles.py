"""Tracks and their metrics against py-motmetrics and supervision."""

import motmetrics
import numpy as np
import pytest

import headcount
from headcount.analytics.zones import Zones
from headcount.core.reading import Reading
from headcount.core.results import People
from headcount.datasets.benchmarks.mot import read_sequence
from headcount.evaluation.tracking_metrics import score_readings
from test_support.tracking import make_door_images, use_marker_predictor


@pytest.mark.parametrize("seed", range(3))
def test_idf1_agrees_with_motmetrics(tmp_path, seed):
    rng, accumulator = np.random.default_rng(seed), motmetrics.MOTAccumulator(auto_id=True)
    positions, predicted_ids, label_lines, readings = rng.random((6, 2)) * 60, np.arange(6), [], []
    for frame_index in range(40):
        positions += rng.normal(0, 3, positions.shape)
        predicted_ids[rng.integers(6)] = predicted_ids.max() + 1
        predicted_ids = rng.permutation(predicted_ids) if frame_index == 20 else predicted_ids
        true_ids, is_detected = np.flatnonzero(rng.random(6) > 0.2), rng.random(6) > 0.2
        points = (positions + rng.normal(0, 6, positions.shape))[is_detected]
        for true_id, (x, y) in zip(true_ids, positions[true_ids], strict=True):
            label_lines.append(f"{frame_index + 1},{true_id},{x - 9},{y - 9},20,20,1,1,1")
        people = People(points, points[:, 0], 99, 99, None, track_ids=predicted_ids[is_detected])
        readings.append(Reading(frame_index, frame_index, people))
        distances = abs(positions[true_ids, None] - points).max(axis=2)
        accumulator.update(true_ids, people.track_ids, np.where(distances <= 10, distances, np.nan))
    for name in ("gt", "img1"):
        (tmp_path / name).mkdir()
    (tmp_path / "gt/gt.txt").write_text("\n".join(label_lines))
    metrics = score_readings(read_sequence(tmp_path, 1), Zones(), readings).compute_metrics()
    expected = motmetrics.metrics.create().compute(accumulator, metrics=["idf1"]).idf1.item()
    assert 0.1 < expected < 0.9 and metrics["idf1"] == pytest.approx(expected)


def test_motmetrics_reads_tracks_file(tmp_path, monkeypatch):
    use_marker_predictor(monkeypatch)
    readings = [*headcount.watch(make_door_images(), fps=10, tracks=tmp_path / "a.txt")]
    table, people = motmetrics.io.loadtxt(str(tmp_path / "a.txt")), readings[3].people
    rows = table.loc[readings[3].frame + 1].loc[people.track_ids]
    assert len(people) == 3 and np.allclose(rows[["X", "Y"]], people.boxes[:, :2])


def test_supervision_and_pandas_get_track_ids(monkeypatch):
    use_marker_predictor(monkeypatch)
    people = [*headcount.watch(make_door_images(), fps=10, every=0)][15].people
    assert sorted(people.track_ids) == [1, 2, 3]
    assert np.array_equal(people.to_supervision().tracker_id, people.track_ids)
    assert np.array_equal(people.to_dataframe()["track_id"], people.track_ids)
