"""`headcount train`."""

import logging
import math
import os
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from headcount.cli.console import create_progress_bar, print_message
from headcount.cli.options import ClassesOption, parse_class_names
from headcount.errors import MissingExtraError, UsageError

# Other architectures have a recipe of their own name.
_DEFAULT_RECIPES = {
    "compact": "own",
    "detector": "compact-video",
    "unet": "topocount",
    "detr": "mpsn-detr",
}


class TrainingDevice(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def train(
    dataset_paths: Annotated[
        list[Path], typer.Argument(metavar="DATASET...", help="Dataset directories or label files.")
    ],
    output_path: Annotated[
        Path, typer.Option("--out", metavar="MODEL.onnx", help="The model file to write.")
    ],
    recipe_name: Annotated[
        str | None,
        typer.Option(
            "--recipe",
            metavar="NAME|FILE",
            help="A named recipe, such as compact, topocount or mpsn, or a TOML file.",
            show_default="own, or the recipe for the network in --init",
        ),
    ] = None,
    initial_model: Annotated[
        str | None,
        typer.Option(
            "--init",
            metavar="MODEL",
            help="Start from this model, such as photo or video.",
            show_default="photo, unless --recipe is given",
        ),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="The training duration; overrides the recipe's epochs.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Overrides the recipe's seed.")
    ] = None,
    fold: Annotated[
        int | None, typer.Option(min=1, help="Exclude this fold of UCF-CC-50, to test on it.")
    ] = None,
    device: Annotated[
        TrainingDevice, typer.Option(help="auto selects CUDA if available.")
    ] = TrainingDevice.auto,
    classes: ClassesOption = "",
) -> None:
    """Train a model. After an interruption, the same command resumes."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError(f"--minutes must be a finite number > 0, got {minutes}")
    from headcount.inference.loading import load_predictor, resolve_model_path

    try:
        from headcount.learn.engine.train import train as train_model
        from headcount.learn.recipe import load_recipe
    except ModuleNotFoundError as error:  # PyTorch may be installed without the rest of the extra
        raise MissingExtraError("train", error) from None

    recipe_name = recipe_name or _get_default_recipe_name(load_predictor(initial_model).card.recipe)
    overrides = {key: value for key, value in (("seed", seed), ("fold", fold)) if value is not None}
    recipe = load_recipe(recipe_name, overrides)
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns about the removed classifier
    is_main_process = os.environ.get("RANK", "0") == "0"  # set by torchrun
    logging.getLogger("headcount").setLevel(logging.INFO if is_main_process else logging.ERROR)
    with create_progress_bar(is_main_process) as progress_bar:
        task_id = progress_bar.add_task("Preparing", total=1)
        try:
            train_model(
                dataset_paths,
                output_path,
                recipe,
                init=resolve_model_path(initial_model) if initial_model else None,
                minutes=minutes,
                classes=parse_class_names(classes),
                device=device,
                on_step=lambda report: progress_bar.update(
                    task_id,
                    completed=report.progress,
                    description=f"Step {report.step:,}, loss {report.total_loss:.3f}",
                ),
            )
        except KeyboardInterrupt:
            print_message("Stopped. The same command resumes from the last checkpoint.")
            raise


def _get_default_recipe_name(stored_recipe: Mapping[str, Any]) -> str:
    network = stored_recipe.get("network", {})
    architecture = network.get("architecture", "compact")
    suffix = "-topocount" if network.get("topology_prior") else ""
    return _DEFAULT_RECIPES.get(architecture, architecture) + suffix
