import numpy as np

from headcount.topology.peaks import (
    apply_double_threshold,
    find_blob_centroids,
    find_persistent_modes,
)


def test_double_threshold_keeps_only_regions_above_high_threshold():
    likelihood = np.array([[0.45, 0.9, 0.45, 0.45, 0.1, 0.45, 0.5, 0.1, 0.6]])
    points, scores = find_blob_centroids(likelihood, apply_double_threshold(likelihood, 0.5, 0.4))
    assert points.tolist() == [[2, 0.5], [8.5, 0.5]]
    assert scores.tolist() == [0.9, 0.6]


def test_persistence_separates_merged_blobs_at_subpixel_positions():
    y, x = np.mgrid[:30, :40] + 0.5
    centers = [(14.3, 15.8), (23.6, 15.1)]
    gaussians = [np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / 50) for cx, cy in centers]
    likelihood = np.max(gaussians, axis=0)
    mask = apply_double_threshold(likelihood, 0.5, 0.4)
    assert len(find_blob_centroids(likelihood, mask)[0]) == 1
    points, _ = find_persistent_modes(likelihood, 0.1)
    assert np.allclose(sorted(points.tolist()), centers, atol=0.05)
