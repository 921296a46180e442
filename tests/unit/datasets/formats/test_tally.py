import pytest

from headcount.datasets.formats.tally import open_tally, read_image_counts, read_timed_counts
from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, write_files


def open_tally_text(directory, text):
    files = {"a.jpg": BLANK_IMAGE, "b.jpg": BLANK_IMAGE, "tally.csv": text}
    return open_tally(write_files(directory, files) / "tally.csv")


@pytest.mark.parametrize(
    "text",
    [
        "image,count\na.jpg,1234\nb.jpg,0\n",
        "\ufeffRally;\r\n;\r\nImage;Count\r\na.jpg;1.234\r\n;\r\nb.jpg;0\r\n",
        'count,note,image\n"1,234.00",stage,a.jpg\n0.0,,b\n,not counted yet,c.jpg',
        "image\tcount\nC:\\photos\\a.jpg\t1\xa0234\nb.jpg\t0,00",
    ],
)
def test_spreadsheet_variants_give_the_same_counts(tmp_path, text):
    expected = {tmp_path / "a.jpg": 1234, tmp_path / "b.jpg": 0}
    assert read_image_counts(open_tally_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.jpg,2.5", "line 2: count must be an integer"),
        ("a.jpg,-1", "line 2: count must be an integer"),
        ("a.jpg,12.000", "line 2: the count 12.000 is ambiguous"),
        ("a.jpg,1\n,1", "line 3: the image cell is empty"),
        ("a.jpg,1\nTotal,1", "line 3: there is no image Total"),
        ("a.jpg,1\na.jpg,2", "both refer to"),
        ("a.jpg,", "no row has a count"),
    ],
)
def test_invalid_image_tally_reports_the_cause(tmp_path, rows, message):
    with pytest.raises(DatasetError, match=message):
        read_image_counts(open_tally_text(tmp_path, f"image,count\n{rows}"))


@pytest.mark.parametrize(
    ("text", "expected_seconds"),
    [("90", 90), ("90,5", 90.5), ("1:30", 90), ("75:00", 4500), ("01:01:30,5", 3690.5)],
)
def test_time_formats(tmp_path, text, expected_seconds):
    (entry,) = read_timed_counts(open_tally_text(tmp_path, f"time;count\n{text};3"))
    assert (entry.time_seconds, entry.true_count) == (expected_seconds, 3)


@pytest.mark.parametrize("text", ["-1", "nan", "1:75", "12:00:05 AM", "2027-01-08 14:00"])
def test_invalid_time_reports_its_line(tmp_path, text):
    with pytest.raises(DatasetError, match="line 2: time must be"):
        read_timed_counts(open_tally_text(tmp_path, f"time,count\n{text},3"))


def test_labels_with_a_count_column_are_not_a_tally(tmp_path):
    assert open_tally_text(tmp_path, "image,x,y,count\na.jpg,1,2,1") is None
