"""`headcount count --merge`."""

from collections.abc import Sequence
from pathlib import Path

from headcount.analytics.density import DensityMap, GroundPlane, compute_density
from headcount.cli.console import create_progress_bar
from headcount.cli.count_run import CountRun
from headcount.cli.reports.count import MERGED_SOURCE, CountReport
from headcount.core.filesystem import check_writable
from headcount.core.merged_count import MergedCount
from headcount.datasets.writer import open_points_writer
from headcount.errors import AlignmentError, UsageError
from headcount.pipeline.image_processing import save_overlay
from headcount.pipeline.merge import UNALIGNED_CAUSE, merge_views
from headcount.pipeline.merge_inputs import open_merge_inputs
from headcount.pipeline.output_paths import OutputStemAllocator
from headcount.pipeline.record_writer import RecordWriter
from headcount.visualization.record import create_record_section


def count_merged(run: CountRun, report: CountReport) -> None:
    predictor = run.load_predictor(run.thread_count)
    inputs = open_merge_inputs(run.paths, predictor.card.white_level)
    sources = [source.name for source in inputs]
    record_writer, overlay_stem = run.create_record_writer(sources), _plan_overlay(run, sources)
    if run.points_path:
        check_writable(run.points_path)
    try:
        with create_progress_bar() as progress_bar:
            tasks = {}

            def show_progress(stage: str, completed: int, total: int | None) -> None:
                if stage not in tasks:
                    for task in progress_bar.task_ids:
                        progress_bar.update(task, visible=False)
                    tasks[stage] = progress_bar.add_task(stage, total=total)
                progress_bar.update(tasks[stage], completed=completed)

            merged_count = merge_views(inputs, predictor.count_people, run.zones, show_progress)
    except AlignmentError as error:
        report.add_failure(MERGED_SOURCE, error)
        return
    density = _report_merged_count(run, merged_count, report)
    ground = run.ground if density else None
    if record_writer:
        _write_record(record_writer, run, merged_count, ground)
    if overlay_stem:
        save_overlay(
            overlay_stem,
            merged_count.image,
            merged_count.people,
            run.zones,
            ground,
            merged_count.seams,
        )
    if run.points_path:
        with open_points_writer(
            run.points_path, [view.name for view in merged_count.views]
        ) as write:
            for view in merged_count.views:
                write(view.name, view.counted_people)


def _plan_overlay(run: CountRun, sources: Sequence[str]) -> Path | None:
    if run.overlay_directory is None:
        return None
    allocator = OutputStemAllocator(sources, run.overlay_directory, None)
    stem = run.overlay_directory / allocator.allocate_stem(Path("merged"))
    check_writable(stem.with_suffix(".jpg"))
    return stem


def _report_merged_count(
    run: CountRun, merged_count: MergedCount, report: CountReport
) -> DensityMap | None:
    """Return the density, if any. An unusable ground plane must not cost the user the total."""
    for view in merged_count.views:
        report.add_result(view.name, view.people)
    for name, error in merged_count.errors.items():
        report.add_failure(name, error)
    for name in merged_count.unaligned:
        report.add_failure(name, AlignmentError(f"{name}: not in the total; {UNALIGNED_CAUSE}"))
    density = None
    try:
        if run.ground and not merged_count.is_planar:
            raise UsageError("--ground needs a flat mosaic, and this pan is too wide; use area_m2")
        if run.ground:
            density = compute_density(
                merged_count.people, run.ground, run.zones, merged_count.seams
            )
    except UsageError as ground_error:
        report.add_error(ground_error)
    report.print_merged_total(merged_count, density)
    return density


def _write_record(
    writer: RecordWriter, run: CountRun, merged_count: MergedCount, ground: GroundPlane | None
) -> None:
    view_counts: dict[str, int] = {}
    for view in merged_count.views:  # a photo may be given twice
        name = writer.shorten_name(view.name)
        view_counts[name] = view_counts.get(name, 0) + len(view.counted_people)
    causes = dict.fromkeys(merged_count.unaligned, UNALIGNED_CAUSE)
    causes |= dict.fromkeys(merged_count.errors, "whatever could not be read of it")
    section = create_record_section(
        "Merged total",
        merged_count.image,
        merged_count.people,
        zones=run.zones,
        ground=ground,
        seams=merged_count.seams,
        view_counts=view_counts,
        excluded={writer.shorten_name(name): cause for name, cause in causes.items()},
    )
    # A damaged video still contributes its intact frames.
    view_sources = {view.name.rpartition("#t=")[0] for view in merged_count.views}
    writer.write_sections([section], merged_count.errors.keys() - view_sources)
