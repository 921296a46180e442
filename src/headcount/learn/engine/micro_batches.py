"""The gradient of one step, averaged over micro-batches and ranks."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from headcount.core.cpu import count_usable_cores
from headcount.learn.engine.distributed import DistributedContext
from headcount.learn.tasks.base import Losses, TrainingTask

_MAX_DEFAULT_WORKER_COUNT = 8


class MicroBatchRunner(ABC):
    """Owns the batch iterators and runs the forward and backward passes."""

    def __init__(self, network: nn.Module, task: TrainingTask, context: DistributedContext) -> None:
        self._networks = [network]
        self._task, self._context = task, context
        self._micro_batch_count = task.recipe.crops.micro_batch_count
        self._use_autocast = task.recipe.schedule.mixed_precision and has_bfloat16(context.device)
        self._batch_iterators: list[Iterator[Any]] = []

    @abstractmethod
    def compute_gradients(self, progress: float) -> list[Losses]:
        """Set every `.grad`. Returns each micro-batch's contribution to the mean losses."""

    def freeze_batch_norm(self, ema_network: nn.Module) -> None:
        """Normalize with the fixed statistics of `ema_network`, as inference will."""
        for network in self._networks:
            for buffer, ema_buffer in zip(network.buffers(), ema_network.buffers(), strict=True):
                buffer.copy_(ema_buffer)
            network.eval()

    def close(self) -> None:
        self._batch_iterators.clear()  # stops their worker processes

    def _open_batch_iterators(self, first_step: int, iterator_count: int) -> None:
        """Divide this rank's batch indices and worker processes among `iterator_count`."""
        context, batch_count = self._context, self._micro_batch_count
        worker_count = self._task.recipe.crops.worker_count
        if worker_count is None:  # training on the CPU leaves no idle cores
            idle_core_count = count_usable_cores() // context.local_world_size // 2
            is_cpu = context.device.type == "cpu"
            worker_count = 0 if is_cpu else min(_MAX_DEFAULT_WORKER_COUNT, idle_core_count)
        for offset in range(iterator_count):
            rank_indices = (
                (step * context.world_size + context.rank) * batch_count + index
                for step in itertools.count(first_step)
                for index in range(batch_count)
            )
            indices = itertools.islice(rank_indices, offset, None, iterator_count)
            self._batch_iterators.append(
                self._task.iterate_batches(indices, math.ceil(worker_count / iterator_count))
            )

    def _compute_losses(
        self, network: nn.Module, batches: Iterator[Any], progress: float
    ) -> tuple[Tensor, Losses]:
        """Return the next micro-batch's total loss and detached terms, scaled for the mean."""

        def forward(*inputs: Tensor) -> object:
            with torch.autocast(self._context.device.type, torch.bfloat16, self._use_autocast):
                return network(*inputs)

        losses = self._task.compute_losses(forward, next(batches), progress)
        terms = torch.stack([*losses.values()]).float() / self._micro_batch_count
        return terms.sum(), dict(zip(losses, terms.detach(), strict=True))


class SequentialRunner(MicroBatchRunner):
    """Gradient accumulation, with DistributedDataParallel and `torch.compile` where configured."""

    def __init__(
        self, network: nn.Module, task: TrainingTask, context: DistributedContext, first_step: int
    ) -> None:
        super().__init__(network, task, context)
        self._open_batch_iterators(first_step, iterator_count=1)
        self._module: Any = context.wrap_network(network)
        self._defer_all_reduce: Callable[[], AbstractContextManager[None]] = getattr(
            self._module, "no_sync", nullcontext
        )
        if task.recipe.schedule.compile:
            self._module = torch.compile(self._module)

    def compute_gradients(self, progress: float) -> list[Losses]:
        results = []
        for index in range(self._micro_batch_count):
            is_last = index == self._micro_batch_count - 1
            with (
                self._context.translate_errors(),
                nullcontext() if is_last else self._defer_all_reduce(),
            ):
                total, losses = self._compute_losses(
                    self._module, self._batch_iterators[0], progress
                )
                total.backward()  # type: ignore[no-untyped-call]
            results.append(losses)
        return results


class ThreadedRunner(MicroBatchRunner):
    """One thread per micro-batch, for a single process on the CPU.

    A small network's operators are too short to parallelize. Threads keep every core busy, and
    overlap one micro-batch's loading with another's computation.
    """

    def __init__(
        self, network: nn.Module, task: TrainingTask, context: DistributedContext, first_step: int
    ) -> None:
        super().__init__(network, task, context)
        self._open_batch_iterators(first_step, self._micro_batch_count)
        self._parameters = [param for param in network.parameters() if param.requires_grad]
        # The replicas share all parameters and have their own batch norm statistics.
        for _ in range(self._micro_batch_count - 1):
            self._networks.append(
                copy.deepcopy(network, {id(param): param for param in network.parameters()})
            )
        self._executor = ThreadPoolExecutor(self._micro_batch_count)
        self._previous_thread_count = torch.get_num_threads()
        torch.set_num_threads(max(1, self._previous_thread_count // self._micro_batch_count))

    def compute_gradients(self, progress: float) -> list[Losses]:
        run = partial(self._run_micro_batch, progress=progress)
        results = self._executor.map(run, self._networks, self._batch_iterators)
        losses, (total_gradients, *other_gradients) = zip(*results, strict=True)
        # Summed in a fixed order, which backward() from several threads would not guarantee.
        for gradients in other_gradients:
            torch._foreach_add_(total_gradients, gradients)
        for parameter, gradient in zip(self._parameters, total_gradients, strict=True):
            # Fused kernels iterate in memory order, so a gradient needs its parameter's strides.
            parameter.grad = torch.empty_like(parameter).copy_(gradient)
        return list(losses)

    def close(self) -> None:
        self._executor.shutdown()
        torch.set_num_threads(self._previous_thread_count)
        super().close()

    def _run_micro_batch(
        self, network: nn.Module, batches: Iterator[Any], progress: float
    ) -> tuple[Losses, tuple[Tensor, ...]]:
        total, losses = self._compute_losses(network, batches, progress)
        return losses, torch.autograd.grad(total, self._parameters)


def create_micro_batch_runner(
    network: nn.Module, task: TrainingTask, context: DistributedContext, first_step: int
) -> MicroBatchRunner:
    use_threads = (
        context.device.type == "cpu"
        and context.world_size == 1
        and task.recipe.crops.micro_batch_count > 1
        and not task.recipe.schedule.compile
    )
    return (ThreadedRunner if use_threads else SequentialRunner)(network, task, context, first_step)


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16; emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())  # private API; pyproject.toml bounds torch
