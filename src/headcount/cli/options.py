"""Options and arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class OutputFormat(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"
    coreml = "coreml"


# Each option spells out its flag, so that a command's parameter can have any name.
ClassesOption = Annotated[
    str, typer.Option("--classes", help="Dataset classes to count, such as head,helmet.")
]
DarkIsEmptyOption = Annotated[
    bool, typer.Option("--dark-is-empty", help="Report a dark room as empty, not unknown.")
]
DatasetArgument = Annotated[Path, typer.Argument(help="A dataset directory or a label file.")]
DeviceOption = Annotated[Device, typer.Option("--device", help="The device that runs the model.")]
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="The output format.")]
IntervalOption = Annotated[
    float,
    typer.Option(
        "--every", metavar="SECONDS", help="Interval between readings; 0 reads every frame."
    ),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", help="A model file, or a bundled model: photo or video.")
]
SequenceOption = Annotated[
    bool, typer.Option("--sequence", help="Treat a directory's images as one camera's frames.")
]
SplitOption = Annotated[
    str | None, typer.Option("--split", help="The dataset split.", show_default="test")
]
ThreadsOption = Annotated[
    int | None,
    typer.Option(
        "--threads",
        min=1,
        metavar="N",
        help="Number of CPU threads for inference.",
        show_default="all usable cores",
    ),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        "--threshold",
        metavar="T",
        help="Minimum score of a head, above 0 and at most 1.",
        show_default="the model's calibrated thresholds",
    ),
]
ZonesOption = Annotated[
    Path | None,
    typer.Option("--zones", metavar="FILE", help="A TOML file of zones and ignore masks."),
]


def parse_class_names(option_value: str) -> list[str]:
    return [name.strip() for name in option_value.split(",") if name.strip()]
