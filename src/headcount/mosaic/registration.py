"""Finding which views overlap, and placing the largest connected group in one frame."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree, shortest_path

from headcount.mosaic.adjustment import PairMatches, adjust_transforms
from headcount.mosaic.features import ViewFeatures
from headcount.mosaic.homography import (
    Homography,
    compute_inside_mask,
    normalize_homography,
    sample_view_grid,
    transform_points,
)
from headcount.mosaic.matching import PairMatch, count_shared_keypoints, match_views

# These limits per view keep the number of matched pairs linear in the number of views.
_TOP_PAIRS_PER_VIEW = 3
_MAX_FAILURES_PER_VIEW = 12
_LOOP_PAIRS_PER_VIEW = 2

_MIN_LOOP_HOPS = 3
_MIN_LOOP_OVERLAP = 0.15
_MAX_DRIFT = 0.5  # view coordinates; a match that contradicts the chain by more is false


def register_views(
    views: Sequence[ViewFeatures], on_progress: Callable[[int, int], None]
) -> dict[int, Homography]:
    """Return, by index, the transform of each view in the largest group of overlapping views.

    The transforms map view coordinates to rays of a common frame. `on_progress` receives the
    completed and the total number of steps.
    """
    attempts: dict[tuple[int, int], PairMatch | None] = {}

    def match_pair(first: int, second: int) -> bool:
        source, target = sorted((first, second))
        if (source, target) not in attempts:
            attempts[source, target] = match_views(views[source], views[target])
        return attempts[source, target] is not None

    step_count = 2 * len(views)
    group = _connect_views(views, match_pair, lambda index: on_progress(index, step_count))

    def get_matches() -> PairMatches:
        return {pair: match for pair, match in attempts.items() if match and pair[0] in group}

    transforms = _chain_transforms(min(group), get_matches(), len(views))
    for first, second in _propose_loop_closures(views, transforms, get_matches()):
        on_progress(len(views) + first, step_count)
        match_pair(first, second)
    consistent_matches = {
        (source, target): match
        for (source, target), match in get_matches().items()
        if _measure_drift(transforms[source], transforms[target], match) < _MAX_DRIFT
    }
    return adjust_transforms(transforms, consistent_matches)


def _connect_views(
    views: Sequence[ViewFeatures],
    match_pair: Callable[[int, int], bool],
    on_view: Callable[[int], None],
) -> set[int]:
    """Match the likeliest pairs first, and return the largest connected group."""
    votes, groups = count_shared_keypoints(views), DisjointSet(range(len(views)))
    for index, row in enumerate(votes):
        on_view(index)
        top_indices = np.argsort(-row, kind="stable")[:_TOP_PAIRS_PER_VIEW].tolist()
        for other in {*top_indices, max(index - 1, 0)} - {index}:
            if match_pair(index, other):
                groups.merge(index, other)
    failure_counts = np.zeros(len(views), int)
    pairs = np.transpose(np.triu_indices(len(views), 1))
    for first, second in pairs[np.argsort(-votes[*pairs.T], kind="stable")].tolist():
        if groups.connected(first, second):
            continue
        if failure_counts[[first, second]].max() < _MAX_FAILURES_PER_VIEW:
            if match_pair(first, second):
                groups.merge(first, second)
            else:
                failure_counts[[first, second]] += 1
    return set(max(groups.subsets(), key=len))


def _build_graph(matches: PairMatches, view_count: int) -> csr_array:
    costs = np.zeros((view_count, view_count))
    for pair, match in matches.items():
        costs[pair] = 1 / match.inlier_count
    return csr_array(costs)


def _chain_transforms(root: int, matches: PairMatches, view_count: int) -> dict[int, Homography]:
    """Compose the homographies along the spanning tree that has the most inliers."""
    tree = minimum_spanning_tree(_build_graph(matches, view_count))
    order, parents = breadth_first_order(tree, root, directed=False)
    transforms = {root: np.eye(3)}
    for index, parent in zip(order[1:].tolist(), parents[order[1:]].tolist(), strict=True):
        if (index, parent) in matches:
            to_parent = matches[index, parent].homography
        else:
            to_parent = np.asarray(np.linalg.inv(matches[parent, index].homography), np.float64)
        transforms[index] = normalize_homography(transforms[parent] @ to_parent)
    return dict(sorted(transforms.items()))


def _propose_loop_closures(
    views: Sequence[ViewFeatures], transforms: Mapping[int, Homography], matches: PairMatches
) -> list[tuple[int, int]]:
    """Return pairs that overlap under `transforms`, but that only a long chain connects."""
    hop_counts = shortest_path(_build_graph(matches, len(views)), directed=False, unweighted=True)
    inverses = {index: np.linalg.inv(transform) for index, transform in transforms.items()}
    pairs = []
    for index, transform in transforms.items():
        grid, priorities = sample_view_grid(views[index].size, 8), {}
        for other, inverse in inverses.items():
            if hop_counts[index, other] >= _MIN_LOOP_HOPS:
                points = transform_points(inverse @ transform, grid)
                overlap = compute_inside_mask(points, views[other].size).mean()
                if overlap >= _MIN_LOOP_OVERLAP:
                    priorities[other] = overlap * hop_counts[index, other]
        ranked_pairs = sorted(priorities, key=priorities.__getitem__, reverse=True)
        pairs += [(index, other) for other in ranked_pairs[:_LOOP_PAIRS_PER_VIEW]]
    return pairs


def _measure_drift(source: Homography, target: Homography, match: PairMatch) -> float:
    predicted = transform_points(np.linalg.inv(target) @ source, match.source_points)
    return float(np.median(np.linalg.norm(predicted - match.target_points, axis=1)))
