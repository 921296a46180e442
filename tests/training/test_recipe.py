import re
import tomllib

import pytest
from pydantic import ValidationError

from headcount.errors import UsageError
from headcount.learn.recipe import NAMED_RECIPES, DatasetRecipe, Recipe, load_recipe
from headcount.model_card.recipe_migration import RENAMED_KEYS
from test_support.paths import REPOSITORY_ROOT


def read_documented_keys():
    """Return {table: {key: (default, alias)}} from docs/recipes.md. "" is the top level."""
    text = (REPOSITORY_ROOT / "docs/recipes.md").read_text("utf-8").partition("## Keys")[2]
    tables, table_name = {}, ""
    for line in text.splitlines():
        if heading := re.match(r"### `\[(\w+)", line):
            table_name = heading[1]
        elif line.startswith("| `"):
            key, default, _, alias = (cell.strip(" `") for cell in line.split("|")[1:-1])
            value = tomllib.loads(f"value = {default}")["value"] if default else None
            tables.setdefault(table_name, {})[key] = (value, alias)
    return tables


def test_documentation_lists_every_key_with_its_default_and_alias():
    top_level = Recipe().model_dump(mode="json") | {"extends": None}
    defaults = {name: top_level.pop(name) for name in [*top_level] if type(top_level[name]) is dict}
    defaults["datasets"] = DatasetRecipe().model_dump(mode="json") | {"skip_file": None}
    expected = {}
    for name, table in (defaults | {"": top_level}).items():
        aliases = {new_key: old_key for old_key, new_key in RENAMED_KEYS.get(name, {}).items()}
        expected[name] = {key: (value, aliases.get(key, "")) for key, value in table.items()}
    assert read_documented_keys() == expected


def test_named_recipes_load_with_distinct_descriptions():
    assert len({load_recipe(name).description for name in NAMED_RECIPES}) == len(NAMED_RECIPES)


def test_video_recipe_skips_the_frames_in_its_list_file():
    recipe = load_recipe(REPOSITORY_ROOT / "recipes/video.toml")
    assert len(set(recipe.datasets["SCUT_HEAD_Part_A"].skip)) == 215


def test_earlier_key_overrides_the_extended_recipe(tmp_path):
    (tmp_path / "r.toml").write_text('extends = "mpsn"\n[crops]\nbatch = 7')
    assert load_recipe(tmp_path / "r.toml").crops.batch_size == 7


def test_skip_file_adds_to_skip(tmp_path):
    (tmp_path / "names.txt").write_bytes("# comment\r\nb \r\n\r\nc d".encode("utf-8-sig"))
    (tmp_path / "r.toml").write_text('[datasets.x]\nskip = ["a"]\nskip_file = "names.txt"')
    assert load_recipe(tmp_path / "r.toml").datasets["x"].skip == ("a", "b", "c d")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_skip_file_in_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "names.txt").write_text("café" if encoding == "cp1252" else "a", encoding)
    (tmp_path / "r.toml").write_text('[datasets.x]\nskip_file = "names.txt"')
    with pytest.raises(UsageError, match=r"names\.txt: expected UTF-8"):
        load_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[loss]\ndicee = 1", "loss.dicee"),
        ("[crops]\nbatch_size = 0", "crops.batch_size"),
        ("[crops]\nbatch = 1\nbatch_size = 2", "crops.batch is the earlier name"),
        ("[crops", "line 1|end of document"),
        ('extends = "nothing"', "must be one of .*compact"),
        ('[network]\nbackbone = "hf-hub:someone/model"', "network.backbone"),
        ('[network]\narchitecture = "unet"\nshort_side = [800, 600]', r"got \[800, 600\]"),
        ('[datasets.x]\nskip_file = "missing.txt"', "datasets.x.skip_file.*missing.txt"),
    ],
)
def test_invalid_recipe_error_names_the_key(tmp_path, text, expected_message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(UsageError, match=expected_message):
        load_recipe(tmp_path / "r.toml")


def test_update_with_an_unknown_key_is_refused():
    with pytest.raises(ValidationError, match="batch_sise"):
        Recipe().crops.with_updates({"batch_sise": 1})
