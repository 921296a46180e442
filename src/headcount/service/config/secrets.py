"""Secret settings, which are serialized as `${NAME}` references and never as values."""

import json
import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from headcount.core.filesystem import write_atomically
from headcount.errors import UsageError

_REFERENCE_PATTERN = re.compile(r"\$\{(\w+)\}")
_NAME_PREFIX = "HEADCOUNT_SECRET_"


class Secret(str):
    """A setting's resolved value. `reference` is the text to serialize in its place."""

    reference: str

    def __new__(cls, value: str = "", reference: str = "") -> Self:
        secret = super().__new__(cls, value)
        secret.reference = reference
        return secret

    def __repr__(self) -> str:
        return f"Secret(reference={self.reference!r})"


class SecretStore:
    """Resolves `${NAME}` to a value that the store holds, or to an environment variable.

    The file at `path` is read only if a reference needs it, because only its owner can.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._unsaved_values: dict[str, str] = {}

    def expand_references(self, text: str) -> str:
        return _REFERENCE_PATTERN.sub(lambda match: self._get_value(match[1]), text)

    def create_secret(self, text: str) -> Secret:
        """Resolve `text`. Unless it is a single reference, store its value under a new name."""
        value = self.expand_references(text)
        if not text or _REFERENCE_PATTERN.fullmatch(text):
            return Secret(value, reference=text)
        return Secret(value, self.add_value(value))

    def add_value(self, value: str) -> str:
        """Return a new reference to `value`. A `${NAME}` inside `value` is never expanded."""
        name = f"{_NAME_PREFIX}{secrets.token_hex(8).upper()}"
        self._unsaved_values[name] = value
        return f"${{{name}}}"

    def save_values(self, site_text: str) -> None:
        """Write the added values that `site_text` references."""
        names = _REFERENCE_PATTERN.findall(site_text)
        added_values = {
            name: self._unsaved_values[name] for name in names if name in self._unsaved_values
        }
        if added_values:
            self._write_values(self._saved_values | added_values)

    def delete_values(self, old_site_text: str, new_site_text: str) -> None:
        """Delete the saved values that only `old_site_text` references."""
        old_names, new_names = map(_REFERENCE_PATTERN.findall, (old_site_text, new_site_text))
        names = {name for name in {*old_names} - {*new_names} if name.startswith(_NAME_PREFIX)}
        if names and names & self._saved_values.keys():
            self._write_values(
                {
                    secret_name: secret_value
                    for secret_name, secret_value in self._saved_values.items()
                    if secret_name not in names
                }
            )

    @cached_property
    def _saved_values(self) -> dict[str, str]:
        try:
            content = self._path.read_text("utf-8-sig", "replace") if self._path else "{}"
            return TypeAdapter(dict[str, str]).validate_json(content)
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise UsageError(f"cannot read {self._path}: {error.strerror}") from None
        except ValidationError:
            raise UsageError(f"{self._path}: expected a JSON object of strings") from None

    def _write_values(self, values: Mapping[str, str]) -> None:
        assert self._path is not None
        write_settings_file(self._path, json.dumps(values, indent=2) + "\n", mode=0o600)
        self._saved_values = dict(values)

    def _get_value(self, name: str) -> str:
        value = self._unsaved_values.get(name, os.environ.get(name))
        if value is not None:
            return value
        if self._path and name.startswith(_NAME_PREFIX):
            if name not in self._saved_values:
                raise ValueError(f"{name} is in neither {self._path} nor the environment")
            return self._saved_values[name]
        # A name that is not uppercase may be part of a literal password.
        displayed_name = name if name.isupper() else "in ${...}"
        raise ValueError(f"the environment variable {displayed_name} is not set")


def write_settings_file(path: Path, text: str, mode: int) -> None:
    """Replace `path` atomically. At no time is `text` readable beyond the permissions `mode`."""
    with write_atomically(path, overwrite=True) as temporary_path:
        temporary_path.touch(0o600)
        with temporary_path.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if hasattr(os, "chown") and path.exists():
            with suppress(PermissionError):  # only root can keep another user's ownership
                os.chown(temporary_path, path.stat().st_uid, path.stat().st_gid)
        temporary_path.chmod(mode)
