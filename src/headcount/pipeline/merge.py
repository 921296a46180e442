"""One total from several views: register them, count them, and keep each person once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from headcount.analytics.selection import apply_zones, combine_count_ranges, select_people
from headcount.analytics.zones import Zones
from headcount.core.array_types import BoolArray, ImageArray
from headcount.core.detections import Detections
from headcount.core.merged_count import CountedView, MergedCount
from headcount.core.results import People
from headcount.errors import AlignmentError, HeadcountError, PhotoError, UsageError, VideoError
from headcount.inference.decoders.base import sort_and_clip_points
from headcount.mosaic.deduplication import select_unique_points
from headcount.mosaic.features import ViewFeatures, extract_features
from headcount.mosaic.layout import MosaicLayout, create_layout
from headcount.mosaic.registration import register_views
from headcount.mosaic.rendering import MosaicCanvas
from headcount.pipeline.merge_inputs import MergeInput, PhotoInput, VideoInput

__all__ = ["UNALIGNED_CAUSE", "PhotoInput", "VideoInput", "merge_views"]

MAX_VIEWS = 600
UNALIGNED_CAUSE = "it could not be aligned with the other views"
ProgressCallback = Callable[[str, int, int | None], None]  # stage, completed, total if known


@dataclass(frozen=True, eq=False)
class _View:
    source: MergeInput
    frame_index: int
    time: float
    features: ViewFeatures


def merge_views(
    inputs: Sequence[MergeInput],
    count_image: Callable[[ImageArray], People],
    zones: Zones | None = None,
    on_progress: ProgressCallback | None = None,
) -> MergedCount:
    """Count the largest group of overlapping views. `zones` apply to the mosaic.

    Raises:
        AlignmentError: There are several views, and no two of them overlap.
        PhotoError, VideoError: No input can be read.
        UsageError: There are no inputs, or more than `MAX_VIEWS` photos and keyframes.
    """
    if not 0 < len(inputs) <= MAX_VIEWS:
        raise UsageError(f"merging needs 1 to {MAX_VIEWS} photos or videos, got {len(inputs)}")
    report_progress = on_progress or (lambda stage, completed, total: None)
    views, errors = _extract_views(inputs, report_progress)
    features = [view.features for view in views]
    transforms = register_views(features, lambda *counts: report_progress("Aligning", *counts))
    if len(transforms) == 1 < len(views):
        names = ", ".join(_name_views(views, range(len(views))))
        raise AlignmentError(
            f"no total, because no two views could be aligned: {names}. They must be taken from "
            "about the same position, and overlap by a fifth or more"
        )
    frame_indices = {
        view_index for view_index, view in enumerate(views) if isinstance(view.source, VideoInput)
    }
    layout = create_layout(features, transforms, optional_indices=frame_indices)
    canvas = MosaicCanvas(layout)
    people = _count_views(views, layout, canvas, count_image, report_progress)
    total, is_counted = _merge_people(layout, people, zones or Zones())
    counted_views = [
        CountedView(
            _name_views(views, [index])[0], people[index], select_people(people[index], mask)
        )
        for index, mask in is_counted.items()
    ]
    unaligned_names = _name_views(views, sorted(set(range(len(views))) - transforms.keys()))
    seams, is_planar = canvas.trace_seams(), layout.projection.is_planar
    return MergedCount(
        total, canvas.image, seams, counted_views, unaligned_names, errors, is_planar
    )


def _extract_views(
    inputs: Sequence[MergeInput], report_progress: ProgressCallback
) -> tuple[list[_View], dict[str, HeadcountError]]:
    views: list[_View] = []
    errors: dict[str, HeadcountError] = {}
    has_video = any(isinstance(source, VideoInput) for source in inputs)
    view_count = None if has_video else len(inputs)
    report_progress("Reading", 0, view_count)
    for source in inputs:
        try:
            for frame in source.read_keyframes():
                if len(views) == MAX_VIEWS:
                    raise UsageError(
                        f"{source.name}: more than {MAX_VIEWS} keyframes by {frame.time:.0f} s; "
                        "trim the video to the pan"
                    )
                views.append(_View(source, frame.index, frame.time, extract_features(frame.image)))
                report_progress("Reading", len(views), view_count)
        except (PhotoError, VideoError) as error:
            errors[source.name] = error.with_traceback(None)  # a traceback holds the last image
    if not views:
        raise next(iter(errors.values()), VideoError(f"{inputs[0].name}: no intact frame"))
    return views, errors


def _count_views(
    views: Sequence[_View],
    layout: MosaicLayout,
    canvas: MosaicCanvas,
    count_image: Callable[[ImageArray], People],
    report_progress: ProgressCallback,
) -> dict[int, People]:
    """Read the views of `layout` again, count each one whole, and paint it on `canvas`."""
    people: dict[int, People] = {}
    report_progress("Counting", 0, len(layout.views))
    for source, view_indices in groupby(layout.views, lambda index: views[index].source):
        index_by_frame = {views[index].frame_index: index for index in view_indices}
        known_people = source.people if isinstance(source, PhotoInput) else None
        for frame in source.reread_frames(index_by_frame):
            index = index_by_frame[frame.index]
            people[index] = count_image(frame.image) if known_people is None else known_people
            canvas.paint_view(index, frame.image)
            report_progress("Counting", len(people), len(layout.views))
    return people


def _merge_people(
    layout: MosaicLayout, people: Mapping[int, People], zones: Zones
) -> tuple[People, dict[int, BoolArray]]:
    """Return the people of the mosaic, and which of each view's people they are."""
    size, parts, range_parts = layout.projection.size, [], []
    is_counted = select_unique_points(layout, {index: people[index].points for index in people})
    for index, mask in is_counted.items():
        detections = _project_detections(layout, index, select_people(people[index], mask))
        parts.append(detections)
        if mask.any() or not len(mask):
            range_parts.append((people[index], len(detections)))
        mask[mask] = zones.compute_count_mask(detections.points / size)
    merged_detections = sort_and_clip_points(Detections.concatenate(parts), size)
    warning = next((part.warning for part, _ in range_parts if part.warning), None)
    count_range = combine_count_ranges(range_parts)
    total = People(
        merged_detections.points,
        merged_detections.scores,
        *size,
        count_range,
        merged_detections.boxes,
        warning=warning,
    )
    return apply_zones(total, zones), is_counted


def _project_detections(layout: MosaicLayout, index: int, people: People) -> Detections:
    """Convert to mosaic pixels. A box stays upright, and takes the local scale."""
    points, neighbors = (
        layout.projection.convert_rays_to_pixels(layout.views[index].convert_pixels_to_rays(pixels))
        for pixels in (people.points, people.points + np.array([0, 1]))
    )
    if people.boxes is None:
        return Detections(points, people.scores)
    scale_factors = np.linalg.norm(neighbors - points, axis=1, keepdims=True)
    offsets = (people.boxes - np.tile(people.points, 2)) * scale_factors
    return Detections(points, people.scores, np.tile(points, 2) + offsets)


def _name_views(views: Sequence[_View], indices: Sequence[int]) -> list[str]:
    """Consecutive keyframes of a video share one name, which gives their time span."""
    names = []
    runs = groupby(enumerate(indices), lambda item: (views[item[1]].source, item[1] - item[0]))
    for (source, _), run in runs:
        times = [views[index].time for _, index in run]
        names.append(source.format_name(times[0], times[-1]))
    return names
