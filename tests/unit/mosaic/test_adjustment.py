import numpy as np

from headcount.mosaic.adjustment import adjust_transforms
from headcount.mosaic.homography import normalize_homography, transform_points
from headcount.mosaic.matching import PairMatch


def test_adjustment_removes_drift_around_a_loop():
    rng = np.random.default_rng(0)

    def perturb(homography, amount):
        return normalize_homography(homography @ (np.eye(3) + rng.normal(0, amount, (3, 3))))

    expected = [perturb(np.eye(3), 0.1) for _ in range(6)]
    points, matches = rng.uniform(-0.4, 0.4, (30, 2)), {}
    for source in range(6):
        homography = np.linalg.inv(expected[(source + 1) % 6]) @ expected[source]
        target_points = transform_points(homography, points)
        matches[source, (source + 1) % 6] = PairMatch(homography, points, target_points, 30)
    initial_transforms = {
        index: perturb(transform, 0.03) for index, transform in enumerate(expected)
    }
    actual = adjust_transforms(initial_transforms, matches)
    for (source, target), match in matches.items():
        predicted = transform_points(np.linalg.inv(actual[target]) @ actual[source], points)
        assert np.allclose(predicted, match.target_points, atol=1e-4)
