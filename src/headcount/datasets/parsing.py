"""Parsers for text, XML, JSON and MATLAB files that raise `DatasetError` with the location."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from headcount.errors import DatasetError, format_validation_error

_MAX_ERROR_LENGTH = 300  # pydantic reports one error per invalid list element

Schema = TypeVar("Schema", bound=BaseModel)


class JsonSchema(BaseModel):
    """Base class of the JSON label schemas. It rejects NaN and infinity."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DatasetError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location ("PATH, line N") and the stripped text of each non-blank line."""
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {line_number}", line.strip()


def parse_floats(location: str, tokens: Iterable[str]) -> list[float]:
    try:
        values = [float(token) for token in tokens]
    except ValueError as error:
        raise DatasetError(f"{location}: {error}") from None
    for value in values:
        if not math.isfinite(value):
            raise DatasetError(f"{location}: {value} is not a finite number")
    return values


def read_xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise DatasetError(f"{path}: {error}") from None


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path}: not JSON: {error}") from None


def validate_json(path: Path, content: object, schema: type[Schema], format_name: str) -> Schema:
    """Validate the decoded `content` of `path` against `schema`."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        details = format_validation_error(error)[:_MAX_ERROR_LENGTH]
        raise DatasetError(f"{path}: not {format_name}: {details}") from None


def read_mat_points(
    path: Path, format_name: str, extract_arrays: Callable[[dict[str, Any]], Iterable[object]]
) -> list[NDArray[np.float64]]:
    """Read the point arrays, each (K, 2), that `extract_arrays` selects from a MATLAB file."""
    from scipy.io import loadmat  # slow to import, and the label writers do not need it

    try:
        arrays = [
            np.asarray(values, np.float64).reshape(-1, 2)
            for values in extract_arrays(loadmat(path))
        ]
    except Exception as error:  # SciPy raises many exception types for a corrupt file
        raise DatasetError(f"{path}: not a {format_name} label file ({error})") from error
    if not all(np.isfinite(points).all() for points in arrays):
        raise DatasetError(f"{path}: expected finite coordinates, got NaN or infinity")
    return arrays
