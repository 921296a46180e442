import csv
import json

import headcount
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import TWO_ZONES_TOML


def test_mask_in_pixels_scales_with_image(tmp_path, sample_image):
    mask = "size = [400, 282]\r\n[[ignore]]\r\npolygon = [[0, 0], [200, 0], [200, 282], [0, 282]]"
    (tmp_path / "z.toml").write_bytes(mask.encode("utf-8-sig"))
    all_people = headcount.count(sample_image)
    masked_people = headcount.count(sample_image, zones=tmp_path / "z.toml")
    assert 0 < len(masked_people) < len(all_people)
    assert (
        masked_people.points.tolist() == all_people.points[all_people.points[:, 0] > 400].tolist()
    )
    assert (
        masked_people.count_range[0]
        <= len(masked_people)
        <= masked_people.count_range[1]
        < all_people.count_range[1]
    )


def test_count_command_reports_each_zone(run_cli, tmp_path):
    (tmp_path / "z.toml").write_text(TWO_ZONES_TOML)
    command = ["count", SAMPLE_IMAGE_PATH, "--zones", "z.toml"]
    record = json.loads(run_cli(*command, "--format", "jsonl", "--overlay", "out").stdout)
    left_count = sum(x <= 480 for x, _ in record["points"])
    assert [*record["zones"].values()] == [left_count, record["count"] - left_count]
    header, row = csv.reader(run_cli(*command, "--format", "csv").stdout.splitlines())
    assert header[-1] == "zone:=Right $\\x$ [b]" and row[-2] == str(left_count)
    assert "[b]" in run_cli(*command).stdout
