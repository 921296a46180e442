"""Renders the report from the database."""

import math
import time
from collections.abc import Sequence
from datetime import datetime, tzinfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from headcount import __version__
from headcount.errors import UsageError
from headcount.service.config.rooms import RoomConfig
from headcount.service.report.statistics import Values, compute_room_figures
from headcount.service.storage.database import Database
from headcount.service.storage.occupancy_history import MAX_DAYS, SECONDS_PER_DAY
from headcount.service.storage.timeline import DAYS_PER_WEEK, SECONDS_PER_HOUR, Timeline

_MAX_BAR_COUNT = 62
_MISSING = "\N{EN DASH}"


def render_report(
    database: Database,
    rooms: Sequence[tuple[int, RoomConfig]],
    days: float,
    timezone: tzinfo | None,
) -> str:
    """Return the HTML for `rooms`, which are (ID, configuration) pairs, over the last `days`."""
    if not 0 < days <= MAX_DAYS:
        raise UsageError(f"days must be above 0 and at most {MAX_DAYS}, got {days:g}")
    timeline = _create_timeline(time.time(), days, timezone)
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _format_number,
        "percent": _format_percent,
        "duration": _format_duration,
        "values": _convert_unknown_values,
        "local_time": lambda t: datetime.fromtimestamp(t, timezone).astimezone(timezone),
    }
    return environment.get_template("report.html.jinja").render(
        rooms=[compute_room_figures(database, *room, timeline) for room in rooms],
        timeline=timeline,
        period_seconds=timeline.end_time - timeline.start_time,
        step_name=_describe_step(timeline.step_seconds),
        version=__version__,
    )


def _create_timeline(now: float, days: float, timezone: tzinfo | None) -> Timeline:
    """The period starts at a step boundary, so it can be up to an hour or a day longer."""
    step_seconds = SECONDS_PER_HOUR if days <= 2 else SECONDS_PER_DAY
    if days > _MAX_BAR_COUNT:
        step_seconds *= DAYS_PER_WEEK * math.ceil(days / DAYS_PER_WEEK / _MAX_BAR_COUNT)
    return Timeline(now - days * SECONDS_PER_DAY, now, step_seconds, timezone)


def _describe_step(step_seconds: int) -> str:
    names = {SECONDS_PER_HOUR: "hour", SECONDS_PER_DAY: "day", 7 * SECONDS_PER_DAY: "week"}
    return names.get(step_seconds, f"{step_seconds // SECONDS_PER_DAY} days")


def _convert_unknown_values(values: Values) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _format_number(value: float | None, format_spec: str = ",.0f") -> str:
    return _MISSING if value is None else format(value, format_spec)


def _format_percent(part: float | None, whole: float | None) -> str:
    """A share that is neither 0 nor 1 is never rounded to 0% or 100%."""
    if part is None or not whole:
        return _MISSING
    fraction = max(part / whole, 0)
    return "<1%" if 0 < fraction < 0.01 else ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def _format_duration(seconds: float | None) -> str:
    if seconds is None:
        return _MISSING
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / SECONDS_PER_HOUR:,.1f} h"
