"""The configuration in use, and changes to it and to its file while the service runs."""

import logging
import os
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from headcount.errors import HeadcountError, OutputError
from headcount.service.config.loader import SiteFile, parse_site_file, read_site_text
from headcount.service.config.schema import SiteConfig
from headcount.service.config.secrets import write_settings_file

logger = logging.getLogger(__name__)

ApplyConfig = Callable[[SiteConfig], None]

_NEW_SITE_TEXT = """\
# Written by the set-up page of `headcount serve`. Edits and comments are preserved.
rooms = []

[web]
camera_views = true  # blurred, and only with the change token
"""


class ConflictError(HeadcountError):
    """An edit does not apply to the site file's current content."""


class ConfigStore:
    """Holds the current `SiteConfig`. If validation or `apply_config` raises, it is unchanged."""

    def __init__(self, path: Path, create_if_missing: bool = False) -> None:
        """With `create_if_missing`, a missing file has no rooms, and the first save creates it."""
        self.path, self._create_if_missing = path, create_if_missing
        self.lock = threading.RLock()  # held from `read_file` to `write_file`
        self.site = self.read_file().site

    @property
    def is_writable(self) -> bool:
        """The file is replaced by a rename, so its directory must be writable too."""
        path = Path(os.path.realpath(self.path))
        return all(os.access(item, os.W_OK) for item in (path, path.parent) if item.exists())

    def read_file(self) -> SiteFile:
        """Return the file's current content, which may differ from `site`."""
        return parse_site_file(self.path, self._read_text())

    def reload_file(self, apply_config: ApplyConfig) -> None:
        """Read the site file again, and apply its rooms and `web.camera_views`."""
        with self.lock:
            self._apply_site(self.read_file().site, apply_config)

    def write_file(self, original: SiteFile, edited: SiteFile, apply_config: ApplyConfig) -> None:
        """Replace the file `original` by `edited`, and apply it.

        Secrets are added before the rename and deleted after it, so the files on disk are a
        valid configuration wherever the process is killed.
        """
        with self.lock:
            if not self.is_writable:
                raise OutputError(f"cannot write {self.path}: it or its directory is read-only")
            original.secret_store.save_values(edited.text)
            if self._read_text() != original.text:
                raise ConflictError(f"{self.path} changed during the save; save again")
            self._write_text(edited.text)
            try:
                self._apply_site(edited.site, apply_config)
            except HeadcountError:
                self._write_text(original.text)
                original.secret_store.delete_values(edited.text, original.text)
                raise
            with suppress(OutputError):  # the save is complete; an unused secret is harmless
                original.secret_store.delete_values(original.text, edited.text)

    def _read_text(self) -> str:
        if self._create_if_missing and not os.path.lexists(self.path):
            return _NEW_SITE_TEXT
        return read_site_text(self.path)

    def _write_text(self, text: str) -> None:
        mode = stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else 0o600
        write_settings_file(self.path, text, mode)

    def _apply_site(self, requested_site: SiteConfig, apply_config: ApplyConfig) -> None:
        web = self.site.web.model_copy(update={"camera_views": requested_site.web.camera_views})
        site = self.site.model_copy(update={"rooms": requested_site.rooms, "web": web})
        apply_config(site)
        self.site = site
        for name, field in SiteConfig.model_fields.items():
            if getattr(site, name) != getattr(requested_site, name):
                logger.warning("The change to `%s` takes effect at a restart", field.alias or name)
