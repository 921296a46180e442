"""The training loop.

A step never reads a value from the device. Losses accumulate there, and are read and checked at
each synchronization point. Checkpoints and validations happen only after such a check.
"""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import torch
from torch import Tensor, nn

from headcount.errors import TrainingError
from headcount.learn.engine.checkpoint import TrainingState
from headcount.learn.engine.distributed import DistributedContext
from headcount.learn.engine.micro_batches import MicroBatchRunner, create_micro_batch_runner
from headcount.learn.engine.plan import TrainingPlan
from headcount.learn.engine.schedule import compute_learning_rate
from headcount.learn.engine.validation import (
    compute_selection_metric,
    format_scores,
    validate_model,
)
from headcount.learn.export import export_model, with_card
from headcount.learn.tasks.base import TrainingTask

logger = logging.getLogger(__name__)

SYNC_INTERVAL_STEPS = {"cpu": 1, "cuda": 20}  # by device type
CHECKPOINT_INTERVAL_SECONDS = 15
MAX_CHECKPOINT_TIME_FRACTION = 0.05  # lengthens the interval for a large network
MAX_VALIDATION_TIME_FRACTION = 0.1  # of a run limited by minutes
MAX_GRADIENT_NORM = 3.0
SELECTION_TOLERANCE = 0.02  # validation is noisy: later weights win unless worse by more


class StepReport(NamedTuple):
    step: int
    progress: float  # the completed fraction of the run
    losses: dict[str, float]  # means over all ranks and the steps since the previous report

    @property
    def total_loss(self) -> float:
        return sum(self.losses.values())


StepCallback = Callable[[StepReport], None]


class Trainer:
    def __init__(
        self,
        plan: TrainingPlan,
        task: TrainingTask,
        state: TrainingState,
        context: DistributedContext,
    ) -> None:
        self._plan, self._task, self._state, self._context = plan, task, state, context
        self._schedule = plan.recipe.schedule
        self._parameters = [param for param in state.network.parameters() if param.requires_grad]
        self._pending_losses: dict[str, list[Tensor]] = defaultdict(list)
        self._pending_gradient_norms: list[Tensor] = []
        self._next_checkpoint_time = 0.0

    def fit(self, on_step: StepCallback | None = None) -> None:
        """Train to the end of the plan, and leave the result in `state.best_model_bytes`."""
        state, context = self._state, self._context
        start_time = time.monotonic() - state.progress.elapsed_seconds
        sync_interval = SYNC_INTERVAL_STEPS[context.device.type]
        runner = create_micro_batch_runner(state.network, self._task, context, state.progress.step)
        with closing(runner):
            while self._compute_progress() < 1:
                self._run_step(runner)
                if state.progress.step % sync_interval and self._compute_progress() < 1:
                    continue
                losses = self._read_losses()
                # All ranks use one clock, so that they agree on the learning rate and the end.
                elapsed_seconds = context.broadcast_number(time.monotonic() - start_time)
                state.progress.elapsed_seconds = elapsed_seconds
                if not context.is_main_process:
                    continue
                if self._is_validation_due():
                    self._validate_ema_network()
                self._save_checkpoint_if_due()
                if on_step:
                    on_step(StepReport(state.progress.step, self._compute_progress(), losses))
        if context.is_main_process:
            self._validate_ema_network()

    def _compute_progress(self) -> float:
        progress = self._state.progress
        return self._plan.compute_progress(progress.step, progress.elapsed_seconds)

    def _run_step(self, runner: MicroBatchRunner) -> None:
        state, progress = self._state, self._compute_progress()
        learning_rate = compute_learning_rate(self._schedule, state.progress.step, progress)
        for group in state.optimizer.param_groups:
            group["lr"] = learning_rate * group["lr_multiplier"]
        if state.network.training and progress >= self._schedule.freeze_batch_norm_at:
            runner.freeze_batch_norm(state.ema_network)  # its statistics cover many more batches
        state.optimizer.zero_grad()
        for losses in runner.compute_gradients(progress):
            for name, loss in losses.items():
                self._pending_losses[name].append(loss)
        self._pending_gradient_norms.append(
            nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        )
        state.optimizer.step()
        state.update_ema()
        state.progress.step += 1

    def _read_losses(self) -> dict[str, float]:
        """Return the pending losses' means, or raise if a loss or gradient was not finite."""
        names, step_count = sorted(self._pending_losses), len(self._pending_gradient_norms)
        series = [self._pending_gradient_norms, *(self._pending_losses[name] for name in names)]
        sums = torch.stack([torch.stack(values).sum() for values in series])
        gradient_norm, *means = self._context.all_reduce_mean(sums / step_count).tolist()
        self._pending_losses.clear()
        self._pending_gradient_norms.clear()
        if not math.isfinite(gradient_norm + sum(means)):
            raise TrainingError(
                f"training diverged by step {self._state.progress.step} (loss {sum(means):g}, "
                f"gradient norm {gradient_norm:g}); lower schedule.learning_rate from "
                f"{self._schedule.learning_rate:g}"
            )
        return dict(zip(names, means, strict=True))

    def _save_checkpoint_if_due(self) -> None:
        if (start_time := time.monotonic()) >= self._next_checkpoint_time:
            self._state.save_checkpoint(self._plan.checkpoint_path)
            min_interval = (time.monotonic() - start_time) / MAX_CHECKPOINT_TIME_FRACTION
            self._next_checkpoint_time = start_time + max(CHECKPOINT_INTERVAL_SECONDS, min_interval)

    def _is_validation_due(self) -> bool:
        progress, fraction = self._state.progress, self._compute_progress()
        is_scheduled = progress.validation_count + 1 <= fraction * self._schedule.validation_count
        budget_seconds = 60 * (self._plan.minutes or math.inf) * MAX_VALIDATION_TIME_FRACTION
        mean_seconds = progress.validation_seconds / max(progress.validation_count, 1)
        is_within_budget = progress.validation_seconds + mean_seconds < budget_seconds
        return fraction < 1 and is_scheduled and is_within_budget

    def _validate_ema_network(self) -> None:
        plan, progress, start_time = self._plan, self._state.progress, time.monotonic()
        card = plan.card.with_updates(
            {
                "steps": plan.card.steps + progress.step,
                "minutes": round(plan.card.minutes + progress.elapsed_seconds / 60, 1),
            }
        )
        model_bytes = export_model(self._state.ema_network, card)
        card = validate_model(model_bytes, plan.training_data.validation_samples)
        metric = compute_selection_metric(card.scores)
        if progress.best_selection_metric is None or metric > progress.best_selection_metric:
            progress.best_selection_metric = metric
        is_best = metric >= progress.best_selection_metric - SELECTION_TOLERANCE
        if is_best:
            self._state.best_model_bytes = with_card(model_bytes, card)
        heading = f"Step {progress.step:,}" + (", the best so far" if is_best else "")
        logger.info("%s", format_scores(heading, card.scores))
        progress.validation_count += 1
        progress.validation_seconds += time.monotonic() - start_time
