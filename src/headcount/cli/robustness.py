"""The `headcount robustness` command."""

import math
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column

from headcount.cli import console, options
from headcount.cli.options import OutputFormat
from headcount.errors import DatasetError, MissingExtraError, UsageError

if TYPE_CHECKING:
    from headcount.learn.robustness.curves import RobustnessCurve


def robustness(
    dataset: options.DatasetArgument,
    model_names: Annotated[
        list[str] | None,
        typer.Option("--model", help="A video model. Repeat to compare.", show_default="video"),
    ] = None,
    epsilon_list: Annotated[
        str, typer.Option("--epsilons", help="Perturbation sizes, for pixel values from 0 to 1.")
    ] = "0.005,0.01,0.02,0.04,0.07,0.1,0.2,0.4",
    max_image_count: Annotated[
        int, typer.Option("--pictures", min=2, help="Maximum number of images, evenly spaced.")
    ] = 100,
    plot_directory: Annotated[
        Path | None,
        typer.Option("--plots", metavar="DIR", file_okay=False, help="Save curves and CAMs here."),
    ] = None,
    split: options.SplitOption = None,
    classes: options.ClassesOption = "",
    is_sequence: options.SequenceOption = False,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Compare video models under adversarial noise (FGSM)."""
    epsilons = _parse_epsilons(epsilon_list)
    from headcount.core.filesystem import check_writable
    from headcount.datasets import read_dataset
    from headcount.inference.loading import resolve_model_path

    try:
        from headcount.learn.robustness.curves import measure_curve
        from headcount.learn.robustness.fgsm import FGSMAttack
        from headcount.learn.robustness.plots import save_plots
    except ModuleNotFoundError as error:
        raise MissingExtraError("train", error) from None

    if plot_directory:
        check_writable(plot_directory / "curves.png")
    class_names = options.parse_class_names(classes)
    _, all_samples = read_dataset(dataset, class_names, is_sequence).get_split(split)
    samples = all_samples[:: math.ceil(len(all_samples) / max_image_count) or 1]
    if not any(len(sample.points) for sample in samples):
        raise DatasetError(f"{dataset}: none of the {len(samples)} selected images has a label")
    if len(samples) < 2:
        raise DatasetError(f"{dataset}: NI requires at least 2 images, got {len(samples)}")
    samples_by_path = {sample.require_image_path(): sample for sample in all_samples}
    attacks = {
        name: FGSMAttack(resolve_model_path(name), samples_by_path)
        for name in model_names or ["video"]
    }
    with console.create_progress_bar() as progress:
        curves = {
            name: measure_curve(attack, progress.track(samples, description="Attacking"), epsilons)
            for name, attack in attacks.items()
        }
    _print_curves(curves, output_format)
    _print_crossings(curves, output_format)
    if plot_directory:
        save_plots(curves, plot_directory)


def _parse_epsilons(option_value: str) -> list[float]:
    try:
        epsilons = [float(token) for token in option_value.split(",")]
    except ValueError:
        epsilons = []
    if not any(epsilons) or not all(0 <= epsilon <= 1 for epsilon in epsilons):
        raise UsageError(
            "--epsilons must be comma-separated numbers above 0 and up to 1, such as 0.01,0.1, "
            f"got {option_value!r}"
        )
    return epsilons


def _print_curves(curves: dict[str, "RobustnessCurve"], output_format: OutputFormat) -> None:
    header = ["model", "epsilon", next(iter(curves.values())).metric_name, "ni"]
    rows = [
        (name, *map(float, values))
        for name, curve in curves.items()
        for values in zip(curve.epsilons, curve.accuracies, curve.ni_values, strict=True)
    ]
    if output_format == OutputFormat.jsonl:
        for row in rows:
            console.print_json(dict(zip(header, row, strict=True)))
    elif output_format == OutputFormat.csv:
        console.print_csv_rows([header, *rows])
    else:
        console.print_table(
            [Column(name, justify="left" if name == "model" else "right") for name in header],
            [
                (name, f"{eps:g}", f"{accuracy:.4f}", f"{non_iid_index:.2f}")
                for name, eps, accuracy, non_iid_index in rows
            ],
        )


def _print_crossings(curves: dict[str, "RobustnessCurve"], output_format: OutputFormat) -> None:
    from headcount.learn.robustness.curves import find_curve_crossings

    for first_name, second_name in combinations(curves, 2):
        crossings = find_curve_crossings(curves[first_name], curves[second_name])
        if output_format == OutputFormat.jsonl:
            console.print_json({"models": [first_name, second_name], **crossings})
        else:
            summary = ", ".join(
                f"{key} {'none' if epsilon is None else format(epsilon, '.3g')}"
                for key, epsilon in crossings.items()
            )
            console.print_message(f"{first_name} and {second_name}: {summary}")
