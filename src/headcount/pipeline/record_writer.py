"""The record of a `count` command, whose inputs are files."""

import hashlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from headcount.core.filesystem import check_writable, write_atomically
from headcount.errors import UsageError
from headcount.inference.loading import ModelSource, resolve_model_path
from headcount.model_card import ModelCard
from headcount.visualization.record import (
    ModelDescription,
    RecordInput,
    RecordSection,
    render_record,
)


def describe_model(
    model: ModelSource, card: ModelCard, threshold: float | None
) -> ModelDescription:
    path = resolve_model_path(model)
    return ModelDescription(path.name, _compute_sha256(path), card, threshold)


class RecordWriter:
    """Validates its paths before the count starts, and writes the file after it."""

    def __init__(self, path: Path, sources: Sequence[str], model: ModelDescription) -> None:
        if path.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"--record expects an .html path, got {path}")
        for source in sources:
            if os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source)):
                raise UsageError(f"--record hashes its inputs, so {source} must be a regular file")
        check_writable(path)
        self._path, self._sources, self._model = path, sources, model
        ancestors = [set(Path(os.path.abspath(source)).parents) for source in sources]
        common_ancestors = set.intersection(*ancestors) if ancestors else set()
        self._common_directory = max(map(str, common_ancestors), key=len, default="")

    def shorten_name(self, name: str) -> str:
        """A record gets published, so it omits the directories above the inputs."""
        return os.path.abspath(name).removeprefix(self._common_directory).lstrip(os.sep)

    def write_sections(self, sections: Sequence[RecordSection], unused: Collection[str]) -> None:
        """`unused` are the sources that could not be read at all."""
        inputs = [
            RecordInput(
                self.shorten_name(source),
                "unreadable" if source in unused else _compute_sha256(source),
            )
            for source in self._sources
        ]
        with write_atomically(self._path) as temporary_path:
            temporary_path.write_text(render_record(sections, inputs, self._model), "utf-8")


def _compute_sha256(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
