"""A citable record of a count: one HTML page with no script and no external resource."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from typing import NamedTuple

import cv2
import numpy as np

from headcount import __version__
from headcount.analytics.corrections import Corrections, apply_corrections
from headcount.analytics.density import (
    BANDS_SOURCE,
    DENSITY_BANDS,
    SMOOTHING_SIGMA_M,
    DensityMap,
    GroundPlane,
    compute_density,
    find_band,
)
from headcount.analytics.zones import Zones
from headcount.core.array_types import ImageArray, Points, get_image_size
from headcount.core.csv_output import escape_control_characters
from headcount.core.results import People
from headcount.media.image.writer import encode_jpeg
from headcount.model_card import ModelCard
from headcount.visualization.overlay import draw_overlay

_MAX_OVERLAY_SIDE = 4096
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Crowd count record</title>
<style>
:root { color-scheme: light dark }
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
body, td { overflow-wrap: anywhere }
img { max-width: 100% }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #8884 }
th:first-child { min-width: 8rem }
.count { font-size: 2rem; font-weight: bold; margin: 0 }
.warning { border-left: .3rem solid #e80; padding-left: .7rem }
</style>"""
_COUNT_METHOD = (
    "A neural network marks each visible head, and the count is the number of marks. People who "
    "are hidden, outside the frame or too small to resolve are not counted. The range is "
    "calibrated to contain the true count for 90% of the model's validation photos; for a scene "
    "unlike those the error can be larger."
)
_MERGE_METHOD = (
    "The views were aligned by their shared features, and each location was counted from the one "
    "view that shows it best. The range adds up the views' ranges in proportion. It does not "
    "include people who crossed a seam between shots, who may be counted twice or not at all."
)
_CORRECTION_METHOD = "The corrections were made by hand; the range is that of the model's count."
_DENSITY_METHOD = (
    "Density assumes level ground and equal head heights. The map is smoothed with a Gaussian of "
    f"sigma {SMOOTHING_SIGMA_M:g} m. Its bands are {BANDS_SOURCE}."
)


class RecordInput(NamedTuple):
    name: str
    sha256: str


class ModelDescription(NamedTuple):
    name: str
    sha256: str
    card: ModelCard
    threshold: float | None = None


@dataclass(frozen=True)
class RecordSection:
    """One photo or mosaic as HTML, and the sentences that it adds to the method."""

    html: str
    methods: tuple[str, ...]


def create_record_section(
    title: str,
    image: ImageArray,
    people: People,
    *,
    zones: Zones | None = None,
    corrections: Corrections | None = None,
    ground: GroundPlane | None = None,
    seams: Sequence[Points] = (),
    view_counts: Mapping[str, int] | None = None,
    view_corrections: Mapping[str, Corrections] | None = None,
    excluded: Mapping[str, str] | None = None,
) -> RecordSection:
    """Describe the model's result `people` on `image`, which is left unchanged.

    For a mosaic, `view_counts` has each view's part of the total, `view_corrections` the edits
    made before merging, and `excluded` the reason why an input is not in the total, all by name.
    """
    corrected_people = apply_corrections(people, corrections or Corrections(), zones)
    overlay = image.copy()
    draw_overlay(overlay, people, zones=zones, corrections=corrections, ground=ground, seams=seams)
    edits = {name: edit for name, edit in (view_corrections or {}).items() if edit}
    parts = [
        _render_element("h2", title),
        *_render_count(people, corrected_people, corrections, edits),
    ]
    parts += [
        _render_element("p", f"Excluded: {name} ({cause}).", "warning")
        for name, cause in (excluded or {}).items()
    ]
    parts.append(_render_figure(overlay, bool(seams), bool(corrections)))
    if corrections:
        edits["This image" if not edits else "The mosaic"] = corrections
    edit_rows = [
        (
            image_name,
            len(image_edits.added),
            len(image_edits.removed),
            len(image_edits.effective_moves),
        )
        for image_name, image_edits in edits.items()
    ]
    parts.append(_render_table(("Corrected by hand", "Added", "Removed", "Moved"), edit_rows))
    parts.append(_render_table(("View", "People counted from it"), (view_counts or {}).items()))
    parts.append(_render_zones(corrected_people, zones or Zones()))
    if ground:
        parts += _render_density(compute_density(corrected_people, ground, zones, seams), ground)
    methods = {_MERGE_METHOD: view_counts, _CORRECTION_METHOD: edits, _DENSITY_METHOD: ground}
    return RecordSection("\n".join(parts), tuple(text for text in methods if methods[text]))


def render_record(
    sections: Sequence[RecordSection], inputs: Sequence[RecordInput], model: ModelDescription
) -> str:
    methods = dict.fromkeys(text for section in sections for text in section.methods)
    if model.threshold is not None:
        methods["The range is calibrated for the default threshold, which was changed here."] = None
    if len(sections) > 1:
        methods["Each image was counted separately; their sum would count overlaps twice."] = None
    settings = {
        "Software": f"headcount {__version__}",
        "Model": model.name,
        "Model SHA-256": model.sha256,
        "Threshold": "the model's default" if model.threshold is None else f"{model.threshold:g}",
        "Trained on": "; ".join(f"{data.name} ({data.terms})" for data in model.card.trained_on),
    }
    parts = [
        _HEAD,
        _render_element("h1", "Crowd count record"),
        _render_element("p", f"Created {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."),
        *(f"<section>\n{section.html}\n</section>" for section in sections),
        _render_element("h2", "Method"),
        _render_element("p", " ".join([_COUNT_METHOD, *methods])),
        _render_element("h2", "Provenance"),
        _render_table(("Input", "SHA-256"), inputs),
        _render_table(("Setting", "Value"), settings.items()),
    ]
    return "\n".join([*parts, "</html>\n"])


def _render_count(
    people: People,
    corrected_people: People,
    corrections: Corrections | None,
    view_edits: Mapping[str, Corrections],
) -> list[str]:
    headline = f"{len(corrected_people):,} {'person' if len(corrected_people) == 1 else 'people'}"
    source = "The model, with corrections to single views," if view_edits else "The model"
    summary = f"{source} counted {len(people):,}"
    if people.count_range:
        summary += ", with a 90% range of {:,} to {:,}".format(*people.count_range)
    if corrections:
        summary += f". Corrections changed that by {len(corrected_people) - len(people):+,}."
    else:
        summary += "." if view_edits else ". No corrections were made."
    parts = [_render_element("p", headline, "count"), _render_element("p", summary)]
    if people.warning:
        parts.append(_render_element("p", f"Warning: {people.warning}.", "warning"))
    return parts


def _render_figure(overlay: ImageArray, has_seams: bool, has_corrections: bool) -> str:
    if (scale_factor := _MAX_OVERLAY_SIDE / max(overlay.shape)) < 1:
        size = [max(1, round(side * scale_factor)) for side in get_image_size(overlay)]
        overlay = np.asarray(cv2.resize(overlay, size, interpolation=cv2.INTER_AREA), np.uint8)
    caption = "Yellow marks are counted heads."
    if has_seams:
        caption += " Magenta lines are the seams between views."
    if has_corrections:
        caption += " Green rings were added, white rings moved and red crosses removed."
    content = base64.b64encode(encode_jpeg(overlay)).decode()
    image = f'<img alt="The image with its counted heads" src="data:image/jpeg;base64,{content}">'
    return image + _render_element("p", caption)


def _render_zones(people: People, zones: Zones) -> str:
    rows = []
    for zone in zones.zones:
        per_m2 = people.people_per_m2.get(zone.name)
        cells = ("", "") if per_m2 is None else (f"{zone.area_m2:,g}", _format_density(per_m2))
        rows.append((zone.name, people.zones[zone.name], *cells))
    return _render_table(("Zone", "People", "Area, m²", "People per m²"), rows)


def _render_density(density: DensityMap, ground: GroundPlane) -> list[str]:
    area = f"{density.area_m2:,.1f}".removesuffix(".0")
    distances = ", ".join(f"{distance:g} m" for distance in ground.distances_m)
    summary = (
        f"Within the white outline, {density.count:,} people stand on {area} m². "
        f"Their mean per m² is {_format_density(density.mean_per_m2)}. The map extends past the "
        f"outline, and its peak is {_format_density(density.peak_per_m2)}. "
        f"The given ground distances are {distances}, "
        f"and heads are taken to be {ground.head_height_m:g} m above them."
    )
    if density.camera_height_m:
        origin = "given" if ground.camera_height_m else "estimated"
        summary += (
            f" The {origin} camera height is {density.camera_height_m:.1f} m. The area is the"
            " outline's at head height, which is smaller than on the ground."
        )
    if density.unmapped_count:
        summary += f" The map and its peak omit {density.unmapped_count:,} more distant people."
    rows = [
        (f"{band.min_per_m2:g}", band.label, density.people_per_band[band.label])
        for band in DENSITY_BANDS
    ]
    return [_render_element("p", summary), _render_table(("From, per m²", "Band", "People"), rows)]


def _format_density(per_m2: float) -> str:
    return f"{per_m2:.2f} ({find_band(per_m2).label})"


def _render_table(headers: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    """Return nothing if there are no rows."""
    body = "".join(
        f"<tr>{''.join(_render_element('td', cell) for cell in row)}</tr>\n" for row in rows
    )
    header = "".join(_render_element("th", text) for text in headers)
    return body and f"<table>\n<tr>{header}</tr>\n{body}</table>"


def _render_element(tag: str, content: str | int, css_class: str = "") -> str:
    """All text passes through here, so that a file or zone name cannot become markup."""
    text = f"{content:,}" if isinstance(content, int) else escape_control_characters(content)
    attributes = css_class and f' class="{css_class}"'
    return f"<{tag}{attributes}>{escape(text)}</{tag}>"
