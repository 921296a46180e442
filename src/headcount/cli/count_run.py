"""The settings of one `headcount count`, and its loop over separate photos."""

import gc
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from headcount.analytics.zones import Zones
from headcount.cli.console import create_progress_bar
from headcount.cli.reports.count import CountReport
from headcount.errors import PhotoError, UsageError
from headcount.inference.loading import load_predictor
from headcount.inference.predictor import Predictor
from headcount.pipeline.image_processing import process_image_job
from headcount.pipeline.input_discovery import plan_image_jobs
from headcount.pipeline.prefetch import map_images

if TYPE_CHECKING:
    from headcount.analytics.ground_plane import GroundPlane
    from headcount.pipeline.record_writer import RecordWriter

MAX_RECORD_PHOTOS = 200  # each embeds an overlay of up to a few megabytes


@dataclass(frozen=True, kw_only=True)
class CountRun:
    paths: Sequence[str]
    model: str | None
    threshold: float | None
    device: str
    thread_count: int
    zones: Zones
    ground: "GroundPlane | None"
    overlay_directory: Path | None
    maps_directory: Path | None
    points_path: Path | None
    record_path: Path | None

    def load_predictor(self, session_threads: int) -> Predictor:
        predictor = load_predictor(self.model, session_threads, self.device)
        return predictor.with_threshold(self.threshold)

    def create_record_writer(self, sources: Sequence[str]) -> "RecordWriter | None":
        if self.record_path is None:
            return None
        from headcount.pipeline.record_writer import RecordWriter, describe_model

        card = self.load_predictor(self.thread_count).card
        model = describe_model(self.model, card, self.threshold)
        return RecordWriter(self.record_path, sources, model)


def count_separately(run: CountRun, report: CountReport) -> None:
    jobs, directory_errors = plan_image_jobs(run.paths, run.overlay_directory, run.maps_directory)
    if run.record_path and len(jobs) > MAX_RECORD_PHOTOS:
        raise UsageError(f"--record takes at most {MAX_RECORD_PHOTOS} photos, got {len(jobs):,}")
    sources, sections, unreadable_sources = [job.source for job in jobs], [], set()
    record_writer = run.create_record_writer(sources)
    with ExitStack() as stack:
        write_points = None
        if run.points_path:
            from headcount.datasets.writer import open_points_writer

            write_points = stack.enter_context(open_points_writer(run.points_path, sources))
        stack.callback(report.print_summary)  # also after Ctrl-C, for the results so far
        progress_bar = stack.enter_context(create_progress_bar(not report.streams_to_terminal))
        for directory, error in directory_errors.items():
            report.add_failure(directory, error)
        process_job = partial(
            process_image_job, zones=run.zones, ground=run.ground, record_writer=record_writer
        )
        results = map_images(
            jobs, attrgetter("source"), process_job, run.load_predictor, run.thread_count
        )
        stack.enter_context(closing(results))
        for job in progress_bar.track(jobs, description="Counting"):
            result = next(results)
            gc.enable()
            if isinstance(result, PhotoError):
                report.add_failure(job.source, result)
                unreadable_sources.add(job.source)
                continue
            report.add_result(job.source, result.people, result.density)
            if result.output_error:
                report.add_error(result.output_error)
            if result.record_section:
                sections.append(result.record_section)
            if write_points:
                write_points(job.source, result.people)
        if not report.image_count:
            raise typer.Exit(1)  # inside the block, so that an existing points file is unchanged
    if record_writer:
        record_writer.write_sections(sections, unreadable_sources)
