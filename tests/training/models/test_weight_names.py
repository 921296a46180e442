"""`compatibility/test_released_networks.py` loads every released name into its network."""

import pytest

from headcount.learn.models.weight_names import migrate_weight_name


@pytest.mark.parametrize(
    ("released_name", "current_name"),
    [
        ("narrow.0.weight", "top_down_convs.0.weight"),
        ("motion.front.0.weight", "motion_stream.front_layers.0.weight"),
        ("guide.network.out.bias", "topology_prior.network.output_conv.bias"),
        ("backbone.mix.weight", "backbone.mix.weight"),
    ],
)
def test_migration_renames_project_modules_and_is_idempotent(released_name, current_name):
    assert migrate_weight_name(released_name) == current_name
    assert migrate_weight_name(current_name) == current_name
