"""Conversion of stored cards to the current format.

Formats 1 to 4 share one set of keys, and their remaining settings were constants in the code. The
values below repeat those constants on purpose: editing a schema default must not change the
results of a stored model.
"""

from typing import Any

from headcount.model_card.recipe_migration import migrate_recipe

Fields = dict[str, Any]

_MODE_SETTINGS = {"smoothing_sigma": 0.5, "window_size": 1024, "window_margin": 32}
_PYRAMID_SETTINGS = {
    "local_count_sigma": 2.5,
    "min_head_count": 0.15,
    "min_group_count": 2.0,
    "min_long_side": 192,
    "min_short_side": 16,
    "octave_step": 1,
    "blur_min_long_side": 1280,
    "blur_block_size": 64,
    "blur_detail_ratio": 0.6,
}
_OBJECT_SCALE_SETTINGS = {
    "tolerance_ratio": 1.6,
    "max_scale_factor": 3,
    "max_upscaled_pixels": 200e6,
    "max_passes": 3,
    "convergence_ratio": 1.25,
    "min_object_count": 3.0,
    "area_interpolation_below": 0.75,
}
_CHANGE_DETECTION_SETTINGS = {
    "refresh_seconds": 0.9,
    "cell_size": 8,
    "min_contrast_fraction": 0.075,
    "contrast_quantiles": (0.05, 0.95),
    "context_margin": 96,
    "box_jitter": 8,
}
_DECODER_SETTINGS: dict[str, Fields] = {
    "threshold": {"method": "threshold", "high_threshold": 0.5, "low_threshold": 0.4},
    "density": {"method": "density", **_MODE_SETTINGS, "min_score": 1e-4},
    "persistence": {
        "method": "persistence",
        **_MODE_SETTINGS,
        "min_score": 0.03,
        "dense_threshold": 0.18,
        "sparse_threshold": None,
        "transition_count": 3,
        "min_local_count": 2,
        "complete_from_density": True,
        "local_count_sigma": 4.0,
        "tiny_head_size": 6,
        "max_tiny_fraction": 0.3,
        "max_tiny_count": 10,
        "body_suppression": {
            "body_box": (-1, 0.8, 1, 6),
            "min_head_score": 0.6,
            "min_scale_ratio": 8,
        },
    },
    "score": {
        "method": "boxes",
        "dense_threshold": 0.4,
        "sparse_threshold": 0.4,
        "transition_count": 10,
        "confident_margin": 0.25,
        "min_score": 0.03,
        "max_candidates": 12_000,
        "nms_iou_threshold": 0.4,
        "min_box_size": 2,
        "low_confidence_ratio": 0.6,
        "warning_min_score": 0.1,
        "max_rejected_count": 150,
    },
}
_DECODER_KEYS = {
    "high": "high_threshold",
    "low": "low_threshold",
    "blur": "smoothing_sigma",
    "least": "min_score",
    "clear": "dense_threshold",
    "in_crowd": "dense_threshold",
    "alone": "sparse_threshold",
    "crowd": "min_local_count",
    "overlap": "nms_iou_threshold",
    "least_side": "min_box_size",
}
_TILING_KEYS = {
    "multiple": "size_multiple",
    "stride": "likelihood_stride",
    "cell": "density_stride",
    "tile": "tile_size",
    "margin": "tile_margin",
}
_RESIZE_KEYS = {"short_side": "short_side_range", "long_side": "max_long_side"}
_UNCHANGED_KEYS = ("description", "motion", "steps", "minutes", "scores")


def migrate_card(card: Fields) -> Fields:
    """Return the JSON fields of a card of any supported format, in the current format."""
    if card["format"] >= 5:
        return card
    decoding, count_range = card.get("decoding", {}), card.get("count_range", {})
    decoder = _migrate_decoder(decoding)
    old_resize_fields = card.get("framing") or decoding.get("framing") or {}
    grid = card.get("grid") or {"multiple": old_resize_fields["multiple"]}
    # Before format 4, a point was of low confidence if it scored under the decoder's threshold.
    implied_threshold = decoder["dense_threshold"] if decoder["method"] == "persistence" else 0
    return {key: card[key] for key in _UNCHANGED_KEYS if key in card} | {
        "format": 5,
        "white_level": card.get("white"),
        "resize": {"area_interpolation_below": 0.6} | _rename_keys(old_resize_fields, _RESIZE_KEYS),
        "tiling": {"padding_value": 255, "density_stride": 8, "mask_margin_cells": 2}
        | _rename_keys(grid, _TILING_KEYS),
        "flow_levels_per_pixel": 8,
        "change_detection": _CHANGE_DETECTION_SETTINGS if decoder["method"] == "boxes" else None,
        "decoder": decoder,
        "count_interval": {
            "error_quantile": count_range.get("spread", 0),
            "count_exponent": count_range.get("power", 0.85),
            "low_confidence_weight": count_range.get("per_faint", 0),
            "low_confidence_threshold": count_range.get("faint_below") or implied_threshold,
        },
        "recipe": migrate_recipe(card["recipe"]),
        "trained_on": [
            {key: dataset[key] for key in ("name", "credit", "terms")}
            | {"image_count": dataset["pictures"]}
            for dataset in card.get("trained_on", ())
        ],
    }


def _migrate_decoder(decoding: Fields) -> Fields:
    method = decoding.get("method", "score")
    decoder = _DECODER_SETTINGS[method] | _rename_keys(decoding, _DECODER_KEYS)
    if method == "persistence":
        decoder["pyramid"] = _PYRAMID_SETTINGS | {
            "large_head_size": decoding.get("large_head", 24),
            "small_head_size": decoding.get("small_head", 14),
        }
        if scale := decoding.get("scale"):
            fitted_values = {"scale_factor": scale["zoom"], "object_width": scale["width"]}
            decoder["object_scale"] = _OBJECT_SCALE_SETTINGS | fitted_values
    return decoder


def _rename_keys(fields: Fields, new_keys: dict[str, str]) -> Fields:
    """Return the entries that `new_keys` maps, renamed. Formats 1 to 4 ignored unknown keys."""
    return {new_keys[key]: value for key, value in fields.items() if key in new_keys}
