"""Rewrite the accuracy tables of docs/measurements.md from the bundled models' cards.

python scripts/generate_accuracy_tables.py

A table is the text between `<!-- accuracy:MODEL -->` and `<!-- /accuracy:MODEL -->`.
"""

import re
from pathlib import Path

from headcount.core.filesystem import write_atomically
from headcount.inference.loading import BUNDLED_MODELS, load_predictor
from headcount.model_card import ModelCard

PAGE_PATH = Path(__file__).parents[1] / "docs" / "measurements.md"
TEST_SPLIT_SUFFIX = ", test"

# Column heading -> format of the cell, whose fields are metric names.
POINT_COLUMNS = {
    "Images": "{pictures:,.0f}",
    "MAE": "{mae:#.3g}",
    "RMSE": "{rmse:#.3g}",
    "GAME 1, 2, 3": "{game1:.1f}, {game2:.1f}, {game3:.1f}",
    "`f1_small`": "{f1_small:.3f}",
    "`f1_large`": "{f1_large:.3f}",
    "Truth in `count_range`": "{in_range:.0%}",
}
BOX_COLUMNS = {
    "Images": "{pictures:,.0f}",
    "AP50": "{ap50:.3f}",
    "`f1_large`": "{f1_large:.3f}",
    "`recall_large`": "{recall_large:.3f}",
    "MAE": "{mae:#.3g}",
    "NMAE": "{nmae:.3f}",
    "SCORE": "{score:.2f}",
    "Within one": "{within_one:.2f}",
}


def format_cell(template: str, metrics: dict[str, float]) -> str:
    try:
        return template.format_map(metrics).removesuffix(".")
    except KeyError:  # the metric does not apply, as AP50 to a dataset without boxes
        return ""


def format_table(card: ModelCard) -> str:
    columns = BOX_COLUMNS if card.has_boxes else POINT_COLUMNS
    rows = [["Test split", *columns], ["---"] * (1 + len(columns))]
    for name, metrics in card.scores.items():
        if name.endswith(TEST_SPLIT_SUFFIX):
            cells = [format_cell(template, metrics) for template in columns.values()]
            rows.append([name.removesuffix(TEST_SPLIT_SUFFIX), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def update_tables(page_text: str) -> str:
    for name in BUNDLED_MODELS:
        start_marker, end_marker = f"<!-- accuracy:{name} -->\n", f"<!-- /accuracy:{name} -->"
        if not (match := re.search(f"{start_marker}(.*?){end_marker}", page_text, re.DOTALL)):
            raise ValueError(f"the page has no {start_marker.strip()} ... {end_marker} section")
        table = format_table(load_predictor(name).card)
        page_text = page_text[: match.start(1)] + table + page_text[match.end(1) :]
    return page_text


if __name__ == "__main__":
    updated_text = update_tables(PAGE_PATH.read_text("utf-8"))
    with write_atomically(PAGE_PATH, overwrite=True) as temporary_path:
        temporary_path.write_text(updated_text, "utf-8", newline="\n")
