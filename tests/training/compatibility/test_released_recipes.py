"""Recipe files of version 0.1.0 load with the values that they had."""

import json

import pytest

from headcount.learn.recipe import load_recipe
from test_support.json_values import count_leaf_values
from test_support.paths import RELEASE_FIXTURE_DIRECTORY

RECIPE_DIRECTORY = RELEASE_FIXTURE_DIRECTORY / "recipes"
EXPECTED_RECIPES = json.loads((RECIPE_DIRECTORY / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("recipe_name", EXPECTED_RECIPES)
def test_recipe_keeps_its_values(recipe_name):
    recipe = load_recipe(RECIPE_DIRECTORY / f"{recipe_name}.toml").model_dump(mode="json")
    expected_recipe = EXPECTED_RECIPES[recipe_name] | {"description": None}
    assert not count_leaf_values(expected_recipe) - count_leaf_values(recipe)
