import numpy as np

from headcount.tracking import association
from headcount.tracking.association import Pairs, compute_isolation_mask, solve_assignment
from headcount.tracking.tracker import Tracker
from test_support.tracking import make_detections, make_grid_points

ALL_PAIRS = Pairs(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))


def make_jittered_grids():
    rng, points = np.random.default_rng(0), make_grid_points(180, column_count=20)
    return [
        make_detections(rng.permutation(points)[:170] + rng.normal(0, 2, (170, 2)))
        for _ in range(2)
    ]


def test_assignment_minimizes_total_cost():
    matches = solve_assignment(ALL_PAIRS, np.array([-4.0, -5, 1, -3]))
    assert np.array_equal(matches, [[0, 1], [0, 1]])


def test_pair_without_negative_cost_is_not_assigned():
    assert np.array_equal(solve_assignment(ALL_PAIRS, np.array([-1.0, 2, 0, 3])), [[0], [0]])


def test_isolation_mask_is_same_with_neighbor_search(monkeypatch):
    boxes, other_boxes = (detections.boxes for detections in make_jittered_grids())
    expected = compute_isolation_mask(boxes, other_boxes)
    monkeypatch.setattr(association, "MAX_DENSE_PAIRS", 0)
    assert expected.any() and not expected.all()
    assert np.array_equal(compute_isolation_mask(boxes, other_boxes), expected)


def test_tracks_are_same_with_neighbor_search(monkeypatch):
    def track_grids():
        tracker = Tracker()
        return [
            tracker.update(index / 25, detections, make_detections()).track_ids
            for index, detections in enumerate(make_jittered_grids())
        ]

    expected = track_grids()
    monkeypatch.setattr(association, "MAX_DENSE_PAIRS", 0)
    assert np.array_equal(track_grids(), expected)
