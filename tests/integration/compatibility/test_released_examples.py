"""The examples in the docs of version 0.1.0 still run."""

import pytest

import headcount
from test_support.doc_examples import check_site_example, run_python_example
from test_support.paths import RELEASE_FIXTURE_DIRECTORY, SAMPLE_IMAGE_PATH

EXAMPLE_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "docs"


@pytest.mark.parametrize("path", sorted(EXAMPLE_DIRECTORY.glob("*.py.txt")), ids=lambda p: p.name)
def test_python_example_runs(path, tmp_path):
    assert len(run_python_example(path.read_text("utf-8"), tmp_path)) >= 2


@pytest.mark.parametrize("file_name", ["serving-1.toml", "outputs-1.toml", "outputs-2.toml"])
def test_site_example_is_valid(file_name, tmp_path, run_cli):
    site_toml = (EXAMPLE_DIRECTORY / file_name).read_text("utf-8")
    assert check_site_example(site_toml, tmp_path, run_cli).returncode == 0


def test_zones_example_counts_per_zone():
    people = headcount.count(SAMPLE_IMAGE_PATH, zones=EXAMPLE_DIRECTORY / "zones-1.toml")
    assert list(people.zones) == ["Desks", "Sofa"]
