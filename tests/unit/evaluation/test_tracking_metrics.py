import pytest
from PIL import Image

from headcount.core.events import Crossing
from headcount.evaluation.tracking_metrics import count_matched_crossings
from test_support.files import parse_json_lines
from test_support.tracking import DOOR_TOML, HALL_TOML, make_marker_image, use_marker_predictor

FRAME_COUNT = 13


@pytest.fixture(autouse=True)
def fake_model(monkeypatch):
    use_marker_predictor(monkeypatch)


def format_head_rows(track_id=1, flag=1, y_offset=0):
    return [
        f"{index + 1},{track_id},{17 + 10 * index},{27 + y_offset},8,8,{flag},1,1"
        for index in range(FRAME_COUNT)
    ]


def write_sequence(directory, rows, info="[Sequence]\nframeRate=5\n"):
    """The frames show one head that moves right, from x = 20 to 140."""
    for name in ("img1", "gt"):
        (directory / name).mkdir(parents=True)
    for index in range(FRAME_COUNT):
        image = make_marker_image([(20 + 10 * index, 30)])
        Image.fromarray(image).save(directory / "img1" / f"{index + 1:06}.bmp")
    (directory / "gt" / "gt.txt").write_text("\n".join(rows), "utf-8")
    (directory / "seqinfo.ini").write_text(info)
    return directory


def evaluate_directory(run_cli, directory, *arguments):
    (metrics,) = parse_json_lines(run_cli("evaluate", directory, *arguments, "--format", "jsonl"))
    return metrics


def test_correct_tracks_have_no_errors_on_default_lines(run_cli, tmp_path):
    metrics = evaluate_directory(run_cli, write_sequence(tmp_path / "a", format_head_rows()))
    expected = {"idf1": 1, "true_out": 5, "out": 5, "in": 0, "crossing_errors": 0, "crossing_f1": 1}
    assert {key: metrics[key] for key in expected} == expected


def test_head_matches_top_of_person_box(run_cli, tmp_path):
    rows = [row.replace(",8,8,", ",8,50,") for row in format_head_rows()]
    assert evaluate_directory(run_cli, write_sequence(tmp_path / "a", rows))["idf1"] == 1


def test_sequences_of_directory_are_pooled(run_cli, tmp_path):
    write_sequence(tmp_path / "a", format_head_rows())
    write_sequence(tmp_path / "b", format_head_rows() + format_head_rows(2, y_offset=60))
    metrics = evaluate_directory(run_cli, tmp_path)
    assert (metrics["idf1"], metrics["missed_crossings"]) == (pytest.approx(0.8), 5)


def test_ignored_rows_are_not_missed(run_cli, tmp_path):
    rows = format_head_rows() + format_head_rows(2, flag=0, y_offset=60)
    metrics = evaluate_directory(run_cli, write_sequence(tmp_path / "a", rows))
    assert (metrics["idf1"], metrics["crossing_errors"]) == (1, 0)


def test_zones_file_replaces_default_lines(run_cli, tmp_path):
    (tmp_path / "door.toml").write_text(DOOR_TOML)
    directory = write_sequence(tmp_path / "a", format_head_rows(), info="")
    metrics = evaluate_directory(run_cli, directory, "--zones", "door.toml", "--fps", 5)
    assert (metrics["true_out"], metrics["out"]) == (0, 0)


def test_zones_file_with_polygons_is_rejected(run_cli, tmp_path):
    (tmp_path / "hall.toml").write_text(HALL_TOML)
    directory = write_sequence(tmp_path / "a", format_head_rows())
    result = run_cli("evaluate", directory, "--zones", "hall.toml", status=2)
    assert "only [[lines]]" in result.stderr


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "contains no boxes"),
        (["1,1,5,5"], "line 1: expected frame,id"),
        (["1,1,5,,8,8,1"], "line 1: could not convert"),
        (["1;1;5,5;5;8;8;1"], "line 1: could not convert"),
        (["0,1,5,5,8,8"], "frame >= 1"),
        (["1,1,5,5,8,8"] * 2, "line 2: id 1 occurs twice in frame 1"),
        (["1,1,5,5,8,8"], "pass --fps"),
    ],
)
def test_invalid_sequence_is_rejected_with_cause(run_cli, tmp_path, rows, message):
    directory = write_sequence(tmp_path / "a", rows, info="")
    assert message in run_cli("evaluate", directory, status=1).stderr


@pytest.mark.parametrize(
    ("predicted", "expected_count"),
    [
        ([("a", "in", 1.9), ("a", "in", 2.9)], 2),
        ([("a", "in", 1.0)] * 3, 2),
        ([("a", "in", 3.1), ("a", "out", 1.0), ("b", "in", 1.0)], 0),
    ],
)
def test_crossings_match_one_to_one_within_one_second(predicted, expected_count):
    expected = [Crossing("a", "in", 1.0, 1), Crossing("a", "in", 2.0, 2)]
    crossings = [Crossing(*fields, 0) for fields in predicted]
    assert count_matched_crossings(expected, crossings) == expected_count
