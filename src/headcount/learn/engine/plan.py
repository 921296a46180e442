"""The training plan: all inputs of a run, resolved once before the first step."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from headcount.errors import UsageError
from headcount.inference.loading import BUNDLED_MODELS, load_predictor
from headcount.inference.predictor import Predictor
from headcount.learn.data.training_data import TrainingData
from headcount.learn.engine.scale_fitting import fit_object_scale, needs_scale_fitting
from headcount.learn.engine.weight_transfer import WeightTransfer, plan_weight_transfer
from headcount.learn.models.factory import create_model_card
from headcount.learn.recipe import Recipe
from headcount.learn.tasks.registry import TASK_CLASSES
from headcount.model_card import CountIntervalConfig, FisheyeConfig, ModelCard


@dataclass(frozen=True)
class TrainingPlan:
    recipe: Recipe  # with the inherited network settings and the fitted crop settings
    card: ModelCard  # before this run's steps and calibration
    training_data: TrainingData
    initial_predictor: Predictor | None  # loaded in advance: the output may replace its file
    weight_transfer: WeightTransfer | None
    output_path: Path
    checkpoint_path: Path
    minutes: float | None
    world_size: int

    def compute_progress(self, step: int, elapsed_seconds: float) -> float:
        """Return the completed fraction. `steps` and `minutes` each override the epochs."""
        schedule, crops = self.recipe.schedule, self.recipe.crops
        fractions = [step / schedule.steps] if schedule.steps else []
        if self.minutes is not None:
            fractions.append(elapsed_seconds / (60 * self.minutes))
        crops_per_step = crops.batch_size * crops.micro_batch_count * self.world_size
        step_count = schedule.epochs * len(self.training_data.samples) / crops_per_step
        return min(1.0, max(fractions, default=step / max(step_count, schedule.min_steps)))


def create_training_plan(
    dataset_paths: Sequence[Path],
    output_path: Path,
    recipe: Recipe,
    initial_model_path: Path | None = None,
    minutes: float | None = None,
    classes: Collection[str] = (),
    world_size: int = 1,
) -> TrainingPlan:
    initial_model_path = initial_model_path or BUNDLED_MODELS.get(recipe.initial_model or "")
    if initial_model_path is not None:
        initial_predictor = load_predictor(initial_model_path)
        transfer = plan_weight_transfer(initial_model_path, recipe.network)
        recipe, card = recipe.with_updates({"network": transfer.network_recipe}), transfer.card
    elif recipe.network.topology_prior:
        raise UsageError("network.topology_prior needs a trained TopoCount; name one with --init")
    else:
        initial_predictor, transfer, card = None, None, create_model_card(recipe.network)

    data = TASK_CLASSES[recipe.network.architecture].load_data(dataset_paths, recipe, card, classes)
    if needs_scale_fitting(recipe, card, initial_predictor, data):
        data, crops, object_scale = fit_object_scale(data, recipe.crops)
        recipe = recipe.with_updates({"crops": crops})
        # Calibrated settings are reset, and a microscope's round field is not a fisheye image.
        decoder = create_model_card(recipe.network).decoder
        decoder = decoder.with_updates({"object_scale": object_scale})
        card = card.with_updates({"decoder": decoder, "fisheye": None})
    elif recipe.dewarp_fisheye:
        card = card.with_updates({"fisheye": FisheyeConfig()})

    training_sets = {entry.name: entry for entry in (*card.trained_on, *data.training_sets)}
    card = card.with_updates(
        {
            "count_interval": CountIntervalConfig(),
            "description": recipe.description,
            "recipe": recipe.model_dump(mode="json"),
            "trained_on": tuple(training_sets.values()),
            "white_level": data.image_cache.white_level or card.white_level,
        }
    )
    run_digest = _compute_run_digest(recipe, data, initial_model_path, world_size)
    return TrainingPlan(
        recipe=recipe,
        card=card,
        training_data=data,
        initial_predictor=initial_predictor,
        weight_transfer=transfer,
        output_path=output_path,
        checkpoint_path=output_path.with_suffix(f".{run_digest}.checkpoint.safetensors"),
        minutes=minutes,
        world_size=world_size,
    )


def _compute_run_digest(
    recipe: Recipe, data: TrainingData, initial_model_path: Path | None, world_size: int
) -> str:
    """Hash the run's inputs, so that a changed run neither resumes nor replaces a checkpoint."""
    digest = hashlib.sha256(f"{recipe.model_dump_json()} {world_size}".encode())
    digest.update(data.compute_fingerprint())
    if initial_model_path is not None:
        digest.update(initial_model_path.read_bytes())
    return digest.hexdigest()[:8]
