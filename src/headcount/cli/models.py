"""`headcount models`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from headcount.cli import console
from headcount.cli.options import FormatOption, OutputFormat
from headcount.core.csv_output import escape_control_characters

if TYPE_CHECKING:
    from headcount.model_card import ModelCard

_SUMMARY_METRICS = ("pictures", "mae", "rmse", "ap50", "f1_small", "f1_large", "empty_right")


def models(
    model_names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model files or names; by default all bundled."),
    ] = None,
    output_format: FormatOption = OutputFormat.table,
) -> None:
    """Show model cards: training data, license terms and scores."""
    from headcount.inference.loading import BUNDLED_MODELS, load_predictor, resolve_model_path

    if output_format == OutputFormat.csv:
        console.print_csv_rows([("model", "fact", "value")])
    for name in model_names or BUNDLED_MODELS:
        card, path = load_predictor(name).card, resolve_model_path(name)
        byte_count = path.stat().st_size
        rows = [("File", f"{path} ({byte_count / 1e6:.1f} MB)"), *_summarize_card(card)]
        if output_format == OutputFormat.jsonl:
            file_fields = {"name": name, "path": str(path), "bytes": byte_count}
            console.print_json(file_fields | card.model_dump(mode="json"))
        elif output_format == OutputFormat.csv:
            console.print_csv_rows((name, *row) for row in rows)
        else:
            console.print_table(["Model", escape_control_characters(name)], rows)


def _summarize_card(card: "ModelCard") -> Iterator[tuple[str, str]]:
    yield "Purpose", card.description
    yield "Training", f"{card.steps:,} steps in {card.minutes:g} minutes, initial model included"
    for dataset in card.trained_on:
        credit = f" ({dataset.credit})" if dataset.credit else ""
        summary = f"{dataset.name}{credit}, {dataset.image_count:,} images"
        yield "Trained on", f"{summary}. Terms: {dataset.terms}"
    for split_name, metrics in card.scores.items():
        formatted_metrics = (
            f"{name} {console.format_metric(metrics[name])}"
            for name in _SUMMARY_METRICS
            if name in metrics
        )
        yield "Scores", f"{split_name}: {', '.join(formatted_metrics)}"
