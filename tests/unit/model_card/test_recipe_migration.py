import pytest

from headcount.model_card.recipe_migration import migrate_recipe

STORED_RECIPE = {
    "start": "photo",
    "network": {"kind": "can", "guide": {"kind": "compact", "guide": None}},
    "crops": {"batch": 2, "size": 64},
    "schedule": {"settle": 0.5},
    "datasets": {"share": {"share": 0.5, "terms": "CC0"}},
}
MIGRATED_RECIPE = {
    "initial_model": "photo",
    "network": {
        "architecture": "can",
        "topology_prior": {"architecture": "compact", "topology_prior": None},
    },
    "crops": {"batch_size": 2, "size": 64},
    "schedule": {"freeze_batch_norm_at": 0.5},
    "datasets": {"share": {"sampling_weight": 0.5, "license": "CC0"}},
}


def test_keys_are_renamed_at_every_depth_but_dataset_names_are_not():
    assert migrate_recipe(STORED_RECIPE) == MIGRATED_RECIPE


@pytest.mark.parametrize(
    "recipe", [MIGRATED_RECIPE, {}, {"crops": 3, "datasets": {"a": []}, "loss": {"batch": 1}}]
)
def test_current_and_malformed_recipes_are_unchanged(recipe):
    assert migrate_recipe(recipe) == recipe


def test_key_under_both_names_is_refused():
    with pytest.raises(ValueError, match=r"datasets\.a\.share .* datasets\.a\.sampling_weight"):
        migrate_recipe({"datasets": {"a": {"share": 0.5, "sampling_weight": 0.2}}})
