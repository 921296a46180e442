import pytest

from headcount.core.csv_output import escape_control_characters, format_csv, format_path_cell


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@a", " =1", "\t1"])
def test_formula_is_prefixed_with_an_apostrophe(text):
    assert format_csv([[text]]) == f"'{text}\n"


def test_negative_number_is_not_a_formula():
    assert format_csv([[-1, "a,b", None]]) == '-1,"a,b",\n'


def test_path_that_looks_like_a_formula_stays_a_path():
    assert [format_path_cell("=1.jpg"), format_path_cell("a.jpg")] == ["./=1.jpg", "a.jpg"]


def test_only_control_characters_and_surrogates_are_escaped():
    assert escape_control_characters("é\x1b[2J\n\udce9") == "é\\x1b[2J\\n\\udce9"
