"""The report of a site file, whether or not its service is running."""

from contextlib import closing
from pathlib import Path
from typing import Any

from headcount.core.filesystem import check_not_input, check_writable, read_toml, write_atomically
from headcount.errors import UsageError
from headcount.service.config.field_types import ConfigContext
from headcount.service.config.loader import get_default_site_path, parse_site_config
from headcount.service.config.schema import SiteConfig
from headcount.service.report.document import render_report
from headcount.service.storage.database import Database, get_default_data_directory
from headcount.service.storage.room_registry import find_room_ids

_UNREGISTERED_ROOM_ID = 0  # no row has it


def write_site_report(
    site_file: Path | None, data_directory: Path | None, days: float, output_path: Path
) -> None:
    site_file = site_file or get_default_site_path(data_directory)
    site = _load_room_settings(site_file)
    data_directory = data_directory or get_default_data_directory(site_file)
    with closing(Database(data_directory, read_only=True)) as database:
        check_not_input(output_path, [site_file, database.path])
        check_writable(output_path)
        with database.open_transaction() as connection:
            room_ids = find_room_ids(connection, site.rooms)
        rooms = [(room_ids.get(room.name, _UNREGISTERED_ROOM_ID), room) for room in site.rooms]
        html = render_report(database, rooms, days, site.timezone)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(html, "utf-8")


def _load_room_settings(site_file: Path) -> SiteConfig:
    """Omit the cameras and outputs, so that a scheduled report needs none of their secrets."""
    settings = read_toml(site_file, lambda cause: UsageError(f"{site_file}: {cause}"))
    rooms: Any = settings.get("rooms")
    if not (rooms and isinstance(rooms, list) and all(isinstance(room, dict) for room in rooms)):
        raise UsageError(f"{site_file}: the file has no [[rooms]]; expected at least one")
    report_settings: dict[str, Any] = {
        key: settings[key] for key in ("timezone", "history_days") if key in settings
    }
    report_settings["rooms"] = [room | {"cameras": [{"source": "unused"}]} for room in rooms]
    report_settings["web"] = {"read_token": "", "change_token": ""}
    return parse_site_config(report_settings, ConfigContext(site_file.parent), str(site_file))
