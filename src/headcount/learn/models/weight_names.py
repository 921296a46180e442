"""Migration of the weight names in model files written by headcount 0.1.0."""

import re

TOPOLOGY_PRIOR_PREFIX = "topology_prior.network."

# No new name is also an old name, so migration is idempotent.
_RENAMED_MODULES = {
    "guide": "topology_prior",
    "lateral": "lateral_convs",
    "narrow": "top_down_convs",
    "mix": "fusion_blocks",
    "likelihood": "likelihood_head",
    "gather": "downsample",
    "crowd": "density_block",
    "density": "density_head",
    "size": "size_head",
    "frame": "frame_stream",
    "motion": "motion_stream",
    "classes": "class_head",
    "offsets": "offset_head",
    "boxes": "box_head",
    "places": "position_embedding",
    "queries": "query_embedding",
    "up": "upsample_convs",
    "out": "output_conv",
    "scales": "scale_convs",
    "contrast": "contrast_conv",
}
_STREAM_STAGE_PATTERN = re.compile(r"^(\w+_stream)\.(front|back)\.")


def migrate_weight_name(name: str) -> str:
    """Return the current `state_dict` key for a weight name of any release."""
    module_name, separator, suffix = name.partition(".")
    name = _RENAMED_MODULES.get(module_name, module_name) + separator + suffix
    if name.startswith(TOPOLOGY_PRIOR_PREFIX):
        return TOPOLOGY_PRIOR_PREFIX + migrate_weight_name(name.removeprefix(TOPOLOGY_PRIOR_PREFIX))
    return _STREAM_STAGE_PATTERN.sub(r"\1.\2_layers.", name)
