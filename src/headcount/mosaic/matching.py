"""Estimating and verifying the homography between two views."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Points
from headcount.mosaic.features import ViewFeatures
from headcount.mosaic.homography import (
    Homography,
    compute_inside_mask,
    convert_to_rays,
    normalize_homography,
    transform_points,
)

_MAX_DISTANCE_RATIO = 0.8  # of the nearest descriptor to the second nearest
_INLIER_THRESHOLD = 4.0  # detection pixels; allows for lens distortion and slight parallax
_MIN_INLIERS = 15
_MAX_STORED_INLIERS = 100
_MAX_ANISOTROPY = 2.5
_MAX_SCALE_RATIO = 10.0
_COVERAGE_CELL_SIZE = 1 / 16  # view coordinates
_MIN_COVERAGE = 0.15  # of the overlap's textured cells
_MAX_HYPOTHESES = 2
_VOTING_KEYPOINTS = 600
_VOTING_NEIGHBORS = 6
_FLANN_KD_TREE = 1


@dataclass(frozen=True, eq=False)
class PairMatch:
    """A verified homography from a source view to a target view, with a sample of its inliers."""

    homography: Homography
    source_points: Points
    target_points: Points
    inlier_count: int


def match_views(source: ViewFeatures, target: ViewFeatures) -> PairMatch | None:
    """Return None unless the two views demonstrably overlap."""
    source_points, target_points = _match_keypoints(source, target)
    pixel_size = target.detection_pixel_size
    # A watermark that both views share can have more inliers than the scene.
    for _ in range(_MAX_HYPOTHESES):
        if len(source_points) < _MIN_INLIERS:
            break
        homography, inlier_mask = cv2.findHomography(
            source_points / pixel_size,
            target_points / pixel_size,
            cv2.USAC_ACCURATE,
            _INLIER_THRESHOLD,
            maxIters=5000,
        )
        if homography is None or inlier_mask.sum() < _MIN_INLIERS:
            break
        is_inlier = inlier_mask.ravel().astype(bool)
        scaling = np.diag([pixel_size, pixel_size, 1])
        homography = normalize_homography(scaling @ homography @ np.linalg.inv(scaling))
        inliers = source_points[is_inlier]
        if _is_plausible(homography, inliers) and _covers_overlap(
            homography, inliers, source, target
        ):
            step = 1 + len(inliers) // _MAX_STORED_INLIERS
            matched_points = target_points[is_inlier]
            return PairMatch(homography, inliers[::step], matched_points[::step], len(inliers))
        source_points, target_points = source_points[~is_inlier], target_points[~is_inlier]
    return None


def count_shared_keypoints(views: Sequence[ViewFeatures]) -> NDArray[np.float64]:
    """Return a symmetric (N, N) matrix of votes, which ranks pairs without matching each one."""
    votes = np.zeros((len(views), len(views)))
    parts = [view.descriptors[:_VOTING_KEYPOINTS] for view in views]
    view_indices = np.repeat(np.arange(len(views)), [len(part) for part in parts])
    if len(view_indices) <= _VOTING_NEIGHBORS:
        return votes
    descriptors = np.concatenate(parts).astype(np.float32)
    cv2.setRNGSeed(0)  # the trees are randomized
    index = cv2.flann.Index(descriptors, {"algorithm": _FLANN_KD_TREE, "trees": 2})
    neighbors, distances = index.knnSearch(descriptors, _VOTING_NEIGHBORS, params={"checks": 32})
    # The farthest neighbor stands for an unrelated keypoint; FLANN's distances are squared.
    weights = np.square(1 - distances / np.maximum(distances[:, -1:], 1)) ** 2
    np.add.at(votes, (view_indices[:, None], view_indices[np.asarray(neighbors, int)]), weights)
    np.fill_diagonal(votes, 0)
    return votes + votes.T


def _match_keypoints(source: ViewFeatures, target: ViewFeatures) -> tuple[Points, Points]:
    """Return the correspondences that pass the ratio test, with each target position once."""
    if min(len(source.points), len(target.points)) < _MIN_INLIERS:
        return source.points[:0], target.points[:0]
    # For unit vectors the squared distance is 2 - 2 * similarity, so one product gives them all.
    similarities = _convert_to_rootsift(source) @ _convert_to_rootsift(target).T
    rows, nearest = np.arange(len(similarities)), similarities.argmax(axis=1)
    nearest_distances = 1 - similarities[rows, nearest]
    similarities[rows, nearest] = 0
    second_distances = 1 - similarities.max(axis=1)
    selected = np.flatnonzero(nearest_distances < _MAX_DISTANCE_RATIO**2 * second_distances)
    selected = selected[np.argsort(nearest_distances[selected], kind="stable")]
    _, first_indices = np.unique(target.points[nearest[selected]], axis=0, return_index=True)
    selected = selected[first_indices]
    return source.points[selected], target.points[nearest[selected]]


def _convert_to_rootsift(view: ViewFeatures) -> NDArray[np.float32]:
    descriptors = view.descriptors.astype(np.float32)
    return np.asarray(np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(min=1)))


def _is_plausible(homography: Homography, inliers: Points) -> bool:
    """Whether a camera could produce this mapping: no reflection, collapse or strong shear."""
    if not np.isfinite(homography).all():
        return False
    rays = convert_to_rays(inliers) @ homography.T
    if (rays[:, 2] <= 0).any():
        return False
    x, y, depth = rays.mean(axis=0)
    jacobian = (homography[:2, :2] - np.outer([x / depth, y / depth], homography[2, :2])) / depth
    max_scale, min_scale = np.linalg.svd(jacobian, compute_uv=False)
    return bool(
        1 / _MAX_SCALE_RATIO < max_scale < min(_MAX_SCALE_RATIO, _MAX_ANISOTROPY * min_scale)
    )


def _covers_overlap(
    homography: Homography, inliers: Points, source: ViewFeatures, target: ViewFeatures
) -> bool:
    """Whether the inliers are spread over the overlap, unlike those of a logo or a time stamp."""
    is_in_overlap = compute_inside_mask(transform_points(homography, source.points), target.size)
    inlier_cells, overlap_cells = (
        len(np.unique(points // _COVERAGE_CELL_SIZE, axis=0))
        for points in (inliers, source.points[is_in_overlap])
    )
    return inlier_cells >= _MIN_COVERAGE * overlap_cells
