import pytest

from headcount.inference.loading import load_predictor
from scripts.generate_accuracy_tables import PAGE_PATH, update_tables


def test_measurements_page_is_current():
    page_text = PAGE_PATH.read_text("utf-8")
    assert page_text == update_tables(page_text), "run scripts/generate_accuracy_tables.py"


def test_stale_figure_is_replaced_by_the_value_on_the_card():
    f1_score = load_predictor("photo").card.scores["ShanghaiTech A, test"]["f1_large"]
    page_text = update_tables(PAGE_PATH.read_text("utf-8"))
    stale_text = page_text.replace(f"| {f1_score:.3f} |", "| 0.000 |", 1)
    assert stale_text != page_text
    assert update_tables(stale_text) == page_text


def test_missing_markers_are_rejected():
    with pytest.raises(ValueError, match="accuracy:"):
        update_tables("# Measurements\n")
