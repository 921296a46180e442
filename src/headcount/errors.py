"""The exception hierarchy. Every message names its cause and can be shown to a user."""

from collections.abc import Sequence
from typing import Any, Protocol


class HeadcountError(Exception):
    """The base class of all errors for bad input or a failed operation."""


class PhotoError(HeadcountError):
    """An image could not be read."""


class VideoError(HeadcountError):
    """A video, or a part of it, could not be read."""


class ZonesError(HeadcountError):
    """A zones file or a ground file is unreadable or invalid."""


class AlignmentError(HeadcountError):
    """No two of the views to merge overlap."""


class ModelError(HeadcountError):
    """A model file is missing, damaged, or in an unsupported format."""


class DeviceError(HeadcountError):
    """The requested device is unavailable."""


class DatasetError(HeadcountError):
    """A dataset, a label or a predictions file could not be read."""


class TrainingError(HeadcountError):
    """Training could not start or continue."""


class ArchiveError(HeadcountError):
    """The inputs of a batch run could not be listed, or its Ray cluster failed."""


class HistoryError(HeadcountError):
    """The service's database could not be read or written."""


class OutputError(HeadcountError):
    """An output file or directory could not be written."""


class UsageError(HeadcountError, ValueError):
    """An argument or setting is invalid. The command line exits with status 2."""


class MissingExtraError(HeadcountError, ImportError):
    """A feature needs packages that are not in the base install."""

    def __init__(self, extra: str, cause: ImportError) -> None:
        super().__init__(
            f"this needs the headcount[{extra}] extra ({cause}); "
            f'in a clone of headcount, run: pip install ".[{extra}]"'
        )


class _ValidationError(Protocol):
    def errors(self) -> Sequence[Any]: ...


def format_validation_error(error: _ValidationError) -> str:
    """Format a pydantic or FastAPI validation error as one line that names each invalid key."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, detail["loc"])), detail["msg"]]))
        for detail in error.errors()
    )
