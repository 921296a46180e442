"""One training run, from dataset paths to a model file."""

import glob
import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import torch

from headcount.core.cpu import count_usable_cores
from headcount.core.filesystem import check_not_input, check_writable, write_atomically
from headcount.errors import TrainingError, UsageError
from headcount.evaluation.model_predictions import create_model_predictor
from headcount.inference.loading import create_predictor
from headcount.learn.engine.checkpoint import TrainingState
from headcount.learn.engine.distributed import DistributedContext, init_distributed
from headcount.learn.engine.plan import TrainingPlan, create_training_plan
from headcount.learn.engine.quantization import quantize_if_accurate
from headcount.learn.engine.trainer import StepCallback, Trainer
from headcount.learn.engine.validation import format_scores, score_predictor
from headcount.learn.models.factory import build_network, freeze_slow_filters
from headcount.learn.recipe import Recipe
from headcount.learn.tasks.registry import TASK_CLASSES

logger = logging.getLogger(__name__)


def train(
    dataset_paths: Sequence[Path],
    output_path: Path,
    recipe: Recipe,
    *,
    init: Path | None = None,
    minutes: float | None = None,
    classes: Collection[str] = (),
    device: str = "auto",
    on_step: StepCallback | None = None,
) -> None:
    """Train from the model file `init`, and write the best validated weights to `output_path`.

    The same call resumes an interrupted run. A file already at `output_path` is kept as a backup.
    `on_step` is called after every step on a CPU, and after every 20 steps on a GPU.
    """
    if output_path.suffix.lower() != ".onnx" or output_path.is_dir():
        raise UsageError(f"--out must be a file name ending in .onnx, got {output_path}")
    check_not_input(output_path, dataset_paths)
    check_writable(output_path)
    # PyTorch sizes its thread pool by the host, ignoring a cgroup's CPU quota.
    torch.set_num_threads(min(torch.get_num_threads(), count_usable_cores()))
    with init_distributed(device) as context:
        plan = create_training_plan(
            dataset_paths, output_path, recipe, init, minutes, classes, context.world_size
        )
        state = _create_state(plan, context)
        task_class = TASK_CLASSES[plan.recipe.network.architecture]
        task = task_class(plan.recipe, plan.card, plan.training_data, context.device)
        try:
            Trainer(plan, task, state, context).fit(on_step)
        except TrainingError:
            if state.best_model_bytes and context.is_main_process:  # validated before the failure
                _write_model(state.best_model_bytes, output_path)
            raise
    if context.is_main_process:
        model_bytes = quantize_if_accurate(
            state.best_model_bytes, plan.recipe.network, plan.training_data
        )
        _write_model(model_bytes, output_path)
        plan.checkpoint_path.unlink(missing_ok=True)
        _log_comparison(plan, model_bytes)


def _create_state(plan: TrainingPlan, context: DistributedContext) -> TrainingState:
    """Build the network, and load the checkpoint if there is one."""
    recipe, transfer, is_resuming = plan.recipe, plan.weight_transfer, plan.checkpoint_path.exists()
    torch.manual_seed(recipe.schedule.seed)
    has_backbone_weights = is_resuming or (transfer is not None and transfer.includes_backbone)
    network = build_network(recipe.network, recipe.network.pretrained and not has_backbone_weights)
    if transfer is not None:
        transfer.load_into(network)
    if recipe.network.pretrained and recipe.schedule.freeze_slow_filters:
        freeze_slow_filters(network)
    network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    state = TrainingState(network, recipe.schedule)
    checkpoint_pattern = f"{glob.escape(plan.output_path.stem)}.*.checkpoint.safetensors"
    if is_resuming:
        state.load_checkpoint(plan.checkpoint_path)
        logger.info("Resuming from step %d", state.progress.step)
    elif any(plan.output_path.parent.glob(checkpoint_pattern)):
        logger.info(
            "Starting from step 0: the labels, recipe, initial model or process count "
            "changed since the last checkpoint"
        )
    run_id = f"{plan.checkpoint_path.name} {state.progress.step} {plan.minutes}"
    if not context.is_equal_on_all_ranks(run_id):
        raise TrainingError(
            "the processes differ in their labels, options or checkpoint; "
            "expected the same arguments and a shared --out directory"
        )
    return state


def _write_model(model_bytes: bytes, output_path: Path) -> None:
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(model_bytes)
    logger.info("Wrote %s", output_path)


def _log_comparison(plan: TrainingPlan, model_bytes: bytes) -> None:
    """Log the initial and final validation scores, if both models have the same output type."""
    if plan.initial_predictor and plan.initial_predictor.card.task == plan.card.task:
        predict = create_model_predictor(plan.initial_predictor)
        initial_scores = score_predictor(predict, plan.training_data.validation_samples)
        logger.info("%s", format_scores("Before", initial_scores))
        logger.info("%s", format_scores("After", create_predictor(model_bytes).card.scores))
