import numpy as np
import pytest
from scipy.spatial.distance import cdist

from headcount.evaluation.greedy_matching import (
    GAUSSIAN_SIGMAS,
    RESPONSE_THRESHOLDS,
    count_distance_matches,
    count_gaussian_matches,
)


@pytest.fixture(params=[(0, 30), (1, 150), (2, 900)])
def point_sets(request):
    seed, image_size = request.param
    rng = np.random.default_rng(seed)
    return [rng.uniform(-5, image_size, (count, 2)) for count in (60, 50 + 10 * seed)]


def compute_distances(query_points, target_points):
    return cdist(sorted(query_points, key=lambda point: (point[1] // 1, point[0])), target_points)


def count_reference_matches(distances, is_allowed, neighbor_count=None):
    matched_indices = set()
    for row, allowed_mask in zip(distances, is_allowed, strict=True):
        free_indices = [
            neighbor_index
            for neighbor_index in row.argsort()[:neighbor_count]
            if allowed_mask[neighbor_index] and neighbor_index not in matched_indices
        ]
        matched_indices.update(free_indices[:1])
    return len(matched_indices)


def test_distance_matching_follows_its_definition(point_sets):
    distances = compute_distances(*point_sets)
    expected = [
        count_reference_matches(distances, distances < radius, 20) for radius in range(1, 101)
    ]
    assert count_distance_matches(*point_sets).tolist() == expected


@pytest.mark.parametrize("sigma", GAUSSIAN_SIGMAS)
def test_gaussian_matching_follows_its_definition(point_sets, sigma):
    true_points, predicted_points = point_sets
    distances = compute_distances(predicted_points, true_points)
    responses = np.exp(-(distances**2) / (2 * sigma**2))
    expected = [
        count_reference_matches(distances, responses >= threshold)
        for threshold in RESPONSE_THRESHOLDS
    ]
    assert count_gaussian_matches(true_points, predicted_points, sigma).tolist() == expected
