import pytest

from headcount.errors import DatasetError
from test_support.datasets import BLANK_IMAGE, get_points_by_name, read_samples, write_files


def read_csv_text(directory, text):
    files = {"images/a.jpg": BLANK_IMAGE, "images/b.jpg": BLANK_IMAGE, "labels.csv": text}
    return read_samples(write_files(directory, files) / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y\nimages/a.jpg,10.5,20\nimages/b.jpg,,\n./images/a.jpg,1200.25,40\n",
        "\ufeffMy labels;;\r\n;;\r\nImage;X;Y\r\na.jpg;10,5;20\r\n\r\na.jpg;1.200,25;40\r\nb.jpg",
        'y, "image", x, note\n20, images\\a.jpg,"10,5","a, b"\n40,images/a.jpg,"1200,25"\n,b.jpg,',
        "image;x;y\na.jpg;10,5;20\na.jpg;1\xa0200,25;40\nb.jpg",
        "image\tx1\ty1\tx2\ty2\na.jpg\t0\t0\t21\t40\na.jpg\t1,200.5\t0\t1200\t80\nb.jpg\n",
    ],
)
def test_spreadsheet_variants_give_the_same_points(tmp_path, text):
    expected = {"a": [[10.5, 20], [1200.25, 40]], "b": []}
    assert get_points_by_name(read_csv_text(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image;x;y\na.jpg;1.234;5", "line 2: the number 1.234 is ambiguous"),
        ("image;x;y\na.jpg;1,5;2.5", "line 2: the number 2.5 is ambiguous"),
        ("image,x,y\n\na.jpg,10,5,20", "line 3: more cells"),
        ("image,x,y\na.jpg,10,", "line 2"),
        ("image,x,y\n,10,5", "line 2: the image"),
        ("image,x,y\nother/a.jpg,1,2", "line 2: there is no image"),
        ("image,x,y,class\na.jpg,1,2,cat\na.jpg,3,4,dog", "--classes"),
        ("image,x,y,width,height\na.jpg,1,2,3,4", "corners or centers"),
        ("image,x,y\n" + "a.jpg,0.5,0.2\n" * 3, "fractions"),
        ("image,x,y\n/day1/a.jpg,1,2\n/day2/a.jpg,3,4", "both refer to"),
        ("image,x,y,class\na.jpg,1,2,cat\na.jpg,3,4,", "no class"),
        ("file,x,y\na.jpg,1,2", "no header"),
        ("image,x,z\na.jpg,1,2", "line 1"),
        ("image,x,y,x\na.jpg,1,2,3", "line 1: expected one column x"),
    ],
)
def test_invalid_csv_reports_the_cause(tmp_path, text, message):
    with pytest.raises(DatasetError, match=message):
        read_csv_text(tmp_path, text)
