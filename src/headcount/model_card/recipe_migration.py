"""Migration of recipes that were stored, in TOML files or model cards, with earlier key names."""

from collections.abc import Mapping
from typing import Any

# Earlier key -> current key, by table. "" is the top level; "datasets" is each of its tables.
RENAMED_KEYS = {
    "": {"start": "initial_model"},
    "network": {"kind": "architecture", "guide": "topology_prior"},
    "crops": {
        "batch": "batch_size",
        "shards": "micro_batch_count",
        "workers": "worker_count",
        "turn": "rotate_90",
        "grey": "grayscale_probability",
        "soft": "downscale_probability",
        "on_heads": "head_centered_probability",
        "far": "tiny_head_probability",
        "still": "static_pair_probability",
    },
    "schedule": {
        "least_steps": "min_steps",
        "decay": "use_lr_schedule",
        "drops": "lr_milestones",
        "average": "ema_decay",
        "settle": "freeze_batch_norm_at",
        "validations": "validation_count",
        "validation_share": "validation_fraction",
    },
    "datasets": {"share": "sampling_weight", "credit": "attribution", "terms": "license"},
}


def migrate_recipe(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a complete or partial `recipe` with the current key names.

    The function is idempotent. Unknown keys and malformed values pass through, for the schema to
    report. Raises `ValueError` if a table sets one key under both of its names.
    """
    return _migrate_table(recipe, section="", path="")


def _migrate_table(table: Mapping[str, Any], section: str, path: str) -> dict[str, Any]:
    migrated_table = {}
    for stored_key, value in table.items():
        key = RENAMED_KEYS.get(section, {}).get(stored_key, stored_key)
        if key != stored_key and key in table:
            raise ValueError(
                f"{path}{stored_key} is the earlier name of {path}{key}; expected only one of them"
            )
        if isinstance(value, Mapping):
            value = _migrate_table(value, _get_child_section(section, key), f"{path}{key}.")
        migrated_table[key] = value
    return migrated_table


def _get_child_section(section: str, key: str) -> str:
    """Return the `RENAMED_KEYS` entry that applies to the table under `key`."""
    if section == "":
        return "dataset_index" if key == "datasets" else key
    if section == "dataset_index":  # its keys are the user's directory names, never renamed
        return "datasets"
    return "network" if key == "topology_prior" else f"{section}.{key}"
