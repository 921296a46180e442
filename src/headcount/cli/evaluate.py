"""`headcount evaluate`."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column

from headcount.cli import console, options
from headcount.cli.options import Device, OutputFormat
from headcount.core.csv_output import escape_control_characters
from headcount.errors import UsageError, VideoError

if TYPE_CHECKING:
    from headcount.datasets.spreadsheet import Spreadsheet


def evaluate(
    dataset: Annotated[
        Path,
        typer.Argument(
            help="A dataset directory, a label file, a tally CSV, or MOTChallenge sequences."
        ),
    ],
    split: options.SplitOption = None,
    model: options.ModelOption = None,
    predictions_path: Annotated[
        Path | None,
        typer.Option(
            "--predictions", metavar="FILE", help="Evaluate these points, in NWPU's text format."
        ),
    ] = None,
    submission_path: Annotated[
        Path | None,
        typer.Option(
            "--submission", metavar="FILE", help="Only write the points, in NWPU's text format."
        ),
    ] = None,
    video_path: Annotated[
        Path | None,
        typer.Option("--video", metavar="FILE", help="The recording of a time,count tally."),
    ] = None,
    zones_path: options.ZonesOption = None,
    fps: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Frame rate of a MOTChallenge sequence without seqinfo.ini."
        ),
    ] = None,
    classes: options.ClassesOption = "",
    ignore_motion: Annotated[
        bool, typer.Option("--still", help="Run a video model without the previous frame.")
    ] = False,
    is_sequence: options.SequenceOption = False,
    device: options.DeviceOption = Device.cpu,
    threads: options.ThreadsOption = None,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Evaluate a model or a predictions file on labeled images, or a model on a tally or tracks."""
    if model and predictions_path:
        raise UsageError("pass --model or --predictions, not both")
    if submission_path and (predictions_path or submission_path.suffix.lower() != ".txt"):
        raise UsageError(
            f"--submission expects a .txt path and no --predictions, got {submission_path}"
        )
    from headcount.core.cpu import apply_thread_limit
    from headcount.datasets import read_dataset
    from headcount.datasets.benchmarks.mot import find_sequence_directories
    from headcount.datasets.formats.tally import open_tally
    from headcount.evaluation import evaluate_samples
    from headcount.evaluation.bounds_check import check_label_bounds
    from headcount.evaluation.model_predictions import create_prefetching_predictor
    from headcount.evaluation.prediction_files import create_file_predictor, write_submission
    from headcount.inference.loading import load_predictor

    threads = apply_thread_limit(threads)
    has_label_options = any(
        (split, predictions_path, submission_path, classes, ignore_motion, is_sequence)
    )
    if directories := find_sequence_directories(dataset):
        if has_label_options or video_path:
            raise UsageError(
                f"{dataset} has MOTChallenge tracks; --split, --predictions, --submission, "
                "--classes, --still, --sequence and --video do not apply"
            )
        metrics = _evaluate_tracks(directories, fps, model, zones_path, device, threads)
        _print_metrics(dataset.resolve().name, "all", metrics, output_format)
        return
    if fps is not None:
        raise UsageError(f"--fps expects a MOTChallenge sequence with gt/gt.txt, got {dataset}")
    if tally := open_tally(dataset):
        if has_label_options:
            raise UsageError(
                f"{dataset} is a tally; --split, --predictions, --submission, --classes, --still "
                "and --sequence need a dataset with coordinates"
            )
        metrics = _evaluate_tally(tally, video_path, model, zones_path, device, threads)
        _print_metrics(dataset.name, "all", metrics, output_format)
        return
    if video_path or zones_path:
        raise UsageError(
            f"--video and --zones expect a tally CSV with a count column, got {dataset}"
        )
    labels = read_dataset(dataset, options.parse_class_names(classes), is_sequence)
    predictor_factory = partial(load_predictor, model or labels.default_model, device=device)
    if predictions_path:
        split, samples = labels.get_split(split)
        predict = create_file_predictor(predictions_path, samples)
    else:
        predictor = predictor_factory(threads)
        if submission_path:
            predictor.require_points()
        held_out_fold = f"fold{predictor.card.recipe.get('schedule', {}).get('fold')}"
        default_split = held_out_fold if held_out_fold in labels.splits else None
        split, samples = labels.get_split(split or default_split)
        predict = create_prefetching_predictor(
            samples, predictor_factory, not ignore_motion, threads
        )
    with console.create_progress_bar() as progress:
        tracked_samples = progress.track(samples, description="Counting")
        if submission_path:
            write_submission(submission_path, tracked_samples, predict)
            console.print_message(f"Wrote {len(samples):,} lines for {split} to {submission_path}")
            return
        # Only the readers of published benchmarks set an attribution.
        check_label_bounds(samples, is_benchmark=bool(labels.attribution))
        metrics = evaluate_samples(tracked_samples, predict)
    _print_metrics(labels.name, split, metrics, output_format)


def _evaluate_tally(
    tally: "Spreadsheet",
    video_path: Path | None,
    model: str | None,
    zones_path: Path | None,
    device: Device,
    threads: int,
) -> dict[str, float]:
    from headcount.analytics.zones import load_zones
    from headcount.datasets.formats.tally import read_image_counts, read_timed_counts
    from headcount.evaluation.count_metrics import compute_tally_metrics
    from headcount.evaluation.tally import count_images, evaluate_readings
    from headcount.inference.loading import load_predictor
    from headcount.pipeline.watch import watch

    key_column = "time" if video_path else "image"
    if key_column not in tally.columns:
        raise UsageError(
            f"{tally.path} has the columns {', '.join(tally.columns)}; expected image,count "
            "without --video, or time,count with --video FILE"
        )
    if video_path and not (video_path.is_file() or video_path.is_dir()):  # such as a camera
        raise VideoError(f"--video expects an existing recording, got {video_path}")
    with console.create_progress_bar() as progress:
        track = partial(progress.track, description="Counting")
        if not video_path:
            factory = partial(load_predictor, model or "photo", device=device)
            true_counts = read_image_counts(tally)
            counts = count_images(list(true_counts), factory, load_zones(zones_path), threads)
            predicted_counts = list(track(counts, total=len(true_counts)))
            return compute_tally_metrics(list(true_counts.values()), predicted_counts)
        timed_counts = read_timed_counts(tally)
        readings = watch(
            video_path.absolute(), model, zones=zones_path, device=device.value, threads=threads
        )
        with closing(readings):
            return evaluate_readings(track(timed_counts), readings)


def _evaluate_tracks(
    directories: list[Path],
    fps: float | None,
    model: str | None,
    zones_path: Path | None,
    device: Device,
    threads: int,
) -> dict[str, float]:
    from headcount.analytics.zones import Zones, load_zones
    from headcount.datasets.benchmarks.mot import read_sequence
    from headcount.evaluation.tracking_metrics import DEFAULT_LINES, TrackingCounts, score_readings
    from headcount.media.video.sources import validate_fps
    from headcount.pipeline.stream_processor import TRACKING_INTERVAL_SECONDS
    from headcount.pipeline.watch import watch

    validate_fps(fps)
    zones = load_zones(zones_path) if zones_path else Zones(lines=DEFAULT_LINES)
    if zones.zones or zones.ignore:
        raise UsageError(f"for MOTChallenge tracks, --zones {zones_path} must have only [[lines]]")
    sequences, counts = [read_sequence(path, fps) for path in directories], TrackingCounts()
    with console.create_progress_bar() as progress:
        for sequence in progress.track(sequences, description="Tracking"):
            readings = watch(
                sequence.frame_directory.absolute(),
                model,
                every=TRACKING_INTERVAL_SECONDS,
                fps=sequence.fps,
                zones=zones,
                device=device.value,
                threads=threads,
            )
            counts += score_readings(sequence, zones, readings)
    return counts.compute_metrics()


def _print_metrics(
    dataset_name: str, split: str, metrics: Mapping[str, float], output_format: OutputFormat
) -> None:
    record = {"dataset": dataset_name, "split": split, **metrics}
    if output_format == OutputFormat.jsonl:
        console.print_json(record)
    elif output_format == OutputFormat.csv:
        console.print_csv_rows([list(record), list(record.values())])
    else:
        console.print_table(
            [escape_control_characters(dataset_name), Column(split, justify="right")],
            [(name, console.format_metric(value)) for name, value in metrics.items()],
        )
