"""Bundle adjustment: one homography per view that agrees with all pairwise matches."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from headcount.core.array_types import Points
from headcount.mosaic.homography import Homography, convert_to_rays, normalize_homography
from headcount.mosaic.matching import PairMatch

PairMatches = Mapping[tuple[int, int], PairMatch]  # by (source index, target index)

_PARAMETER_COUNT = 8
_MAX_ITERATIONS = 15
_HUBER_THRESHOLD = 0.002  # view coordinates
_DAMPING = 1e-5  # also fixes the gauge: all views can move together at no cost
_CONVERGED_STEP = 1e-5
_MIN_DEPTH = 0.01


def adjust_transforms(
    transforms: Mapping[int, Homography], matches: PairMatches
) -> dict[int, Homography]:
    """Minimize the transfer error by Gauss-Newton steps. Each maps a view to the common frame.

    A chain of pairwise homographies drifts, so a pan that returns would not meet itself.
    """
    current_transforms = dict(transforms)
    if not matches:
        return current_transforms
    offsets = {
        index: position * _PARAMETER_COUNT for position, index in enumerate(current_transforms)
    }
    size = len(current_transforms) * _PARAMETER_COUNT
    for _ in range(_MAX_ITERATIONS):
        gradient, rows, columns, values = np.zeros(size), [], [], []
        for source, target, source_points, target_points in _iterate_both_directions(matches):
            homography = np.linalg.inv(current_transforms[target]) @ current_transforms[source]
            jacobian, residuals = _linearize_transfer(homography, source_points, target_points)
            indices = np.add.outer([offsets[source], offsets[target]], range(_PARAMETER_COUNT))
            indices = indices.ravel()
            gradient[indices] += jacobian.T @ residuals
            rows.append(np.repeat(indices, len(indices)))
            columns.append(np.tile(indices, len(indices)))
            values.append((jacobian.T @ jacobian).ravel())
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        hessian = sparse.csc_array(entries, (size, size)) + _DAMPING * sparse.eye_array(size)
        steps = spsolve(hessian.tocsc(), -gradient).reshape(-1, _PARAMETER_COUNT)
        for index, step in zip(current_transforms, steps, strict=True):
            update = np.eye(3) + np.append(step, 0).reshape(3, 3)
            current_transforms[index] = normalize_homography(current_transforms[index] @ update)
        if abs(steps).max() < _CONVERGED_STEP:
            break
    return current_transforms


def _iterate_both_directions(matches: PairMatches) -> Iterator[tuple[int, int, Points, Points]]:
    for (source, target), match in matches.items():
        yield source, target, match.source_points, match.target_points
        yield target, source, match.target_points, match.source_points


def _linearize_transfer(
    homography: Homography, source_points: Points, target_points: Points
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the Huber-weighted Jacobian (2K, 16) and residuals (2K,) of one direction.

    The parameters are S and T of `(I - T) @ homography @ (I + S)`, without their last entries.
    """
    source_rays = convert_to_rays(source_points)
    rays = source_rays @ homography.T
    depths = rays[:, 2:].clip(min=_MIN_DEPTH)
    projected_points = rays[:, :2] / depths
    residuals = projected_points - target_points
    errors = np.linalg.norm(residuals, axis=1, keepdims=True)
    weights = np.sqrt(_HUBER_THRESHOLD / errors.clip(min=_HUBER_THRESHOLD))
    identities = np.broadcast_to(np.eye(2), (len(rays), 2, 2))
    derivative = (
        np.dstack([identities, -projected_points]) * (weights / depths)[..., None]
    )  # (K, 2, 3)
    source_block = (derivative @ homography)[..., None] * source_rays[:, None, None]
    target_block = -derivative[..., None] * rays[:, None, None]
    blocks = [block.reshape(-1, 9)[:, :_PARAMETER_COUNT] for block in (source_block, target_block)]
    return np.hstack(blocks), (weights * residuals).ravel()
