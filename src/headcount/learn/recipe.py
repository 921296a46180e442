"""The recipe schema: every setting of a training run except the datasets themselves.

docs/recipes.md describes each key.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, model_validator

from headcount.core.filesystem import read_toml
from headcount.errors import UsageError, format_validation_error
from headcount.model_card import MotionInput
from headcount.model_card.recipe_migration import migrate_recipe

NAMED_RECIPES = {
    path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))
}

Architecture = Literal[
    "multitask", "compact", "unet", "bayesian", "can", "detector", "mpsn", "detr"
]
Fraction = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
SideLength = Annotated[int, Field(ge=32)]


class _RecipeTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def with_updates(self, updates: Mapping[str, object]) -> Self:
        """Return a validated copy. `model_copy` would silently accept a misspelled key."""
        return self.model_validate({**dict(self), **updates})


class NetworkRecipe(_RecipeTable):
    architecture: Architecture = "compact"
    pretrained: bool = True
    backbone: str = Field(default="mobilenetv4_conv_small.e2400_r224_in1k", pattern=r"^[\w.]+$")
    widths: tuple[Count, Count, Count, Count] = (32, 64, 96, 128)  # decoder, fine to coarse
    blocks: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (0, 1, 1)
    density: bool = True
    same_padding: bool = False
    motion: MotionInput = "difference"
    sfa: bool = True
    dfa: Literal["gate", "sum"] = "gate"
    anchors: tuple[Count, ...] = Field(default=(16, 32, 64), min_length=1)  # sides in pixels
    hidden_layers: Literal[1, 3] = 3
    topology_prior: "NetworkRecipe | None" = None  # copied from the initial model
    keep_rgb_filters: bool = False
    short_side: tuple[SideLength, SideLength] | None = None  # (min, max) in pixels


class CropRecipe(_RecipeTable):
    size: int = Field(default=320, ge=0)  # 0 selects whole images
    long_side: SideLength | None = None
    batch_size: Count = 6  # per micro-batch
    micro_batch_count: Count = 2
    worker_count: NonNegativeInt | None = None
    augment: bool = True
    flip: bool = True
    rotate_90: bool = False
    rotation_probability: Fraction = 0
    grayscale_probability: Fraction = 0.12
    downscale_probability: Fraction = 0
    head_centered_probability: Fraction = 0
    tiny_head_probability: Fraction = 0
    fit_scale: bool = False
    static_pair_probability: Fraction = 0.4
    cache_gb: NonNegative = 4
    target: Literal["discs", "squares", "box-squares"] = "discs"


class LossRecipe(_RecipeTable):
    dice: NonNegative = 1
    bce: NonNegative = 4
    bce_positive_weight: NonNegative = 1
    mode: NonNegative = 0.7
    persistence: NonNegative = 0.3
    tile: int = Field(default=50, ge=4)  # in image pixels
    warmup: Fraction = 0.1  # the training progress at which the persistence loss starts
    density: NonNegative = 1
    size: NonNegative = 0.3
    sigma: float = Field(default=8, gt=0)
    background: float = Field(default=0.1, gt=0)


class ScheduleRecipe(_RecipeTable):
    epochs: Count = 100
    min_steps: Count = 1
    steps: Count | None = None  # overrides epochs and min_steps
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: NonNegative = 0.05
    use_lr_schedule: bool = True
    lr_milestones: tuple[Fraction, ...] = ()
    ema_decay: float = Field(default=0.998, ge=0, lt=1)
    freeze_batch_norm_at: Fraction = 0.9
    freeze_slow_filters: bool = True
    mixed_precision: bool = True
    compile: bool = False
    validation_count: Count = 5
    validation_fraction: float = Field(default=0.1, gt=0, lt=1)
    fold: Count | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)


class DatasetRecipe(_RecipeTable):
    sampling_weight: float | None = Field(default=None, gt=0, le=1)
    split: Literal["train", "trainval"] = "train"
    sequence: bool = False
    classes: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()  # image names, including those of the TOML key skip_file
    name: str | None = None
    attribution: str | None = None
    license: str | None = None


class Recipe(_RecipeTable):
    """The defaults are the `compact` recipe; a TOML file lists its overrides."""

    description: str = ""
    initial_model: Literal["photo", "video"] | None = None
    dewarp_fisheye: bool = False
    network: NetworkRecipe = NetworkRecipe()
    crops: CropRecipe = CropRecipe()
    loss: LossRecipe = LossRecipe()
    schedule: ScheduleRecipe = ScheduleRecipe()
    datasets: dict[str, DatasetRecipe] = Field(default_factory=dict)  # by path name

    @model_validator(mode="after")
    def _check_compatibility(self) -> Self:
        network, crops, architecture = self.network, self.crops, self.network.architecture
        if architecture == "compact" and crops.target != "discs":
            raise ValueError(
                f"crops.target must be 'discs' for the compact network, got {crops.target!r}"
            )
        if architecture == "compact" and network.short_side:
            raise ValueError(
                "network.short_side must be unset for the compact network, which selects its own "
                f"scale factor, got {list(network.short_side)}"
            )
        if architecture == "multitask" and network.motion not in ("difference", "none"):
            raise ValueError(
                "network.motion must be 'difference' or 'none' for the multitask network, "
                f"got {network.motion!r}"
            )
        if architecture == "multitask" and not crops.size:
            raise ValueError("crops.size must be > 0 for the multitask network, got 0")
        if network.short_side and network.short_side[0] > network.short_side[1]:
            raise ValueError(
                f"network.short_side must be [min, max], got {list(network.short_side)}"
            )
        if network.topology_prior and architecture not in ("bayesian", "can"):
            raise ValueError(
                "network.topology_prior requires network.architecture 'bayesian' or 'can', "
                f"got {architecture!r}"
            )
        if architecture == "detr" and network.motion == "raft":
            raise ValueError("network.motion must not be 'raft' for the detr network")
        if architecture == "detr" and (crops.size or crops.augment):
            raise ValueError(
                "the detr network trains on whole frames: expected crops.size = 0 and "
                f"crops.augment = false, got {crops.size} and {str(crops.augment).lower()}"
            )
        if not (self.loss.dice or self.loss.bce):
            raise ValueError("loss.dice or loss.bce must be > 0, got 0 for both")
        return self


def load_recipe(
    name_or_path: str | Path, schedule_overrides: dict[str, int] | None = None
) -> Recipe:
    """Load a named recipe or a TOML file, with `schedule_overrides` applied to its schedule."""
    try:
        settings = _read_settings(name_or_path)
        if schedule_overrides and isinstance(settings.get("schedule", {}), dict):
            settings = _merge_settings(settings, {"schedule": schedule_overrides})
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise UsageError(f"recipe {name_or_path}: {format_validation_error(error)}") from None


def _read_settings(name_or_path: str | Path) -> dict[str, Any]:
    path = NAMED_RECIPES.get(str(name_or_path), Path(name_or_path))
    names = ", ".join(NAMED_RECIPES)
    if not path.is_file():
        raise UsageError(f"recipe {name_or_path} is neither a file nor one of {names}")
    try:
        settings = migrate_recipe(read_toml(path, ValueError))
        _expand_skip_files(settings.get("datasets"), path.parent)
    except ValueError as error:
        raise UsageError(f"recipe {path}: {error}") from None
    if "extends" not in settings:
        return settings
    if (base_name := str(settings.pop("extends"))) not in NAMED_RECIPES:
        raise UsageError(f"recipe {path}: extends must be one of {names}, got {base_name!r}")
    return _merge_settings(_read_settings(base_name), settings)


def _merge_settings(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged_table = dict(base)
    for key, value in overrides.items():
        are_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged_table[key] = base[key] | value if are_tables else value
    return merged_table


def _expand_skip_files(datasets: object, directory: Path) -> None:
    """Move the names in each `skip_file` into `skip`, so that the stored recipe is complete."""
    for name, table in datasets.items() if isinstance(datasets, dict) else ():
        if not isinstance(table, dict) or "skip_file" not in table:
            continue
        path = directory / str(table.pop("skip_file"))
        try:
            lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
            if any("\0" in line for line in lines):  # UTF-16 without a byte order mark
                raise UnicodeError
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "expected UTF-8 text"
            raise ValueError(f"datasets.{name}.skip_file: cannot read {path}: {cause}") from None
        if isinstance(skipped_names := table.setdefault("skip", []), list):
            skipped_names.extend(line for line in lines if line and not line.startswith("#"))
