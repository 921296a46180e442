from test_support.files import parse_json_lines


def test_table_names_the_training_data(run_cli):
    assert "ShanghaiTech A" in run_cli("models").stdout


def test_csv_states_the_license(run_cli):
    assert "BSD-2-Clause" in run_cli("models", "--format", "csv").stdout


def test_json_lines_hold_each_card(run_cli):
    card, _ = parse_json_lines(run_cli("models", "--format", "jsonl"))
    assert card["bytes"] <= 15e6 and card["scores"]
    assert all(dataset["terms"] != "not stated" for dataset in card["trained_on"])
