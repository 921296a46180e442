"""The examples in the README and docs/ run, and their links resolve."""

import re

import pytest

from headcount.analytics.ground_plane import load_ground_plane
from headcount.analytics.zones import load_zones
from headcount.learn.recipe import load_recipe
from test_support.doc_examples import check_site_example, run_python_example
from test_support.paths import REPOSITORY_ROOT

MANUAL_PATHS = sorted(REPOSITORY_ROOT.glob("docs/*.md"))
PAGE_PATHS = [*sorted(REPOSITORY_ROOT.glob("*.md")), *MANUAL_PATHS]


def classify_code_block(language, code):
    if language != "toml":
        return language
    if re.search(r"^\[(\[rooms|mqtt|bacnet|web)", code, re.MULTILINE):
        return "site"
    if "distances_m" in code:
        return "ground"
    return "zones" if "polygon" in code else "recipe"


def list_examples(kind):
    return [
        pytest.param(code, id=path.name)
        for path in PAGE_PATHS
        for language, code in re.findall(r"```(\w+)\n(.*?)```", path.read_text("utf-8"), re.DOTALL)
        if classify_code_block(language, code) == kind
    ]


def list_heading_anchors(path):
    """Return the anchors that GitHub derives from a page's headings."""
    headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("source_code", list_examples("python"))
def test_python_example_runs(source_code, tmp_path):
    assert len(run_python_example(source_code, tmp_path)) >= 2


@pytest.mark.parametrize("site_toml", list_examples("site"))
def test_site_example_is_valid(site_toml, tmp_path, run_cli):
    assert check_site_example(site_toml, tmp_path, run_cli).returncode == 0


@pytest.mark.parametrize("zones_toml", list_examples("zones"))
def test_zones_example_loads(zones_toml, tmp_path):
    (tmp_path / "zones.toml").write_text(zones_toml, "utf-8")
    assert load_zones(tmp_path / "zones.toml").zones


@pytest.mark.parametrize("ground_toml", list_examples("ground"))
def test_ground_example_loads(ground_toml, tmp_path):
    (tmp_path / "ground.toml").write_text(ground_toml, "utf-8")
    assert load_ground_plane(tmp_path / "ground.toml").compute_ground_corners().shape == (4, 2)


@pytest.mark.parametrize("recipe_toml", list_examples("recipe"))
def test_recipe_example_changes_the_defaults(recipe_toml, tmp_path):
    (tmp_path / "recipe.toml").write_text(recipe_toml, "utf-8")
    assert load_recipe(tmp_path / "recipe.toml") != load_recipe("compact")


@pytest.mark.parametrize("path", PAGE_PATHS, ids=lambda path: path.name)
def test_relative_links_resolve(path):
    broken_links = []
    for link in re.findall(r"\]\((?!https:)([^)]+)", path.read_text("utf-8")):
        relative_path, _, anchor = link.partition("#")
        target_path = path.parent / relative_path if relative_path else path
        if not target_path.exists() or (anchor and anchor not in list_heading_anchors(target_path)):
            broken_links.append(link)
    assert broken_links == []


def test_readme_links_to_every_manual_page():
    readme = (REPOSITORY_ROOT / "README.md").read_text("utf-8")
    assert [path.name for path in MANUAL_PATHS if f"(docs/{path.name})" not in readme] == []
