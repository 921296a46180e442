"""The process group of a run started by `torchrun`. Without it, the world size is 1."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from headcount.errors import TrainingError

PROCESS_GROUP_TIMEOUT = timedelta(hours=2)  # other ranks wait while the main process validates


@dataclass(frozen=True)
class DistributedContext:
    """All ranks hold the same weights. Only the main process validates and writes files."""

    device: torch.device
    rank: int = 0
    world_size: int = 1
    local_world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    def wrap_network(self, network: nn.Module) -> nn.Module:
        """Return a module that averages gradients over ranks and uses rank 0's buffers."""
        return DistributedDataParallel(network) if self.world_size > 1 else network

    def all_reduce_mean(self, tensor: Tensor) -> Tensor:
        if self.world_size > 1:
            with self.translate_errors():
                distributed.all_reduce(tensor := tensor / self.world_size)
        return tensor

    def broadcast_number(self, value: float) -> float:
        """Return the main process's `value`."""
        if self.world_size == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        with self.translate_errors():
            distributed.broadcast(tensor, src=0)
        return tensor.item()

    def is_equal_on_all_ranks(self, text: str) -> bool:
        # A float64 holds 6 bytes exactly.
        digest = int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6])
        mismatch = torch.tensor(float(self.broadcast_number(digest) != digest), device=self.device)
        return not self.all_reduce_mean(mismatch).item()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the plain `RuntimeError` that a collective raises when a peer has exited."""
        try:
            yield
        except RuntimeError as error:
            if self.world_size == 1:
                raise
            raise TrainingError(
                f"rank {self.rank} failed; another process of the run may have stopped ({error})"
            ) from None


@contextmanager
def init_distributed(device_name: str) -> Iterator[DistributedContext]:
    """Select the device and, under `torchrun`, join the process group."""
    if device_name == "cuda" and not torch.cuda.is_available():
        raise TrainingError("--device is cuda, but PyTorch finds no CUDA device; use --device cpu")
    use_cuda = device_name != "cpu" and torch.cuda.is_available()
    device = torch.device("cuda" if use_cuda else "cpu")
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield DistributedContext(device)
        return
    local_world_size = int(os.environ["LOCAL_WORLD_SIZE"])
    if use_cuda:
        if local_world_size > (gpu_count := torch.cuda.device_count()):
            raise TrainingError(
                f"--nproc-per-node must be at most the GPU count {gpu_count}, "
                f"got {local_world_size}"
            )
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if use_cuda else "gloo", timeout=PROCESS_GROUP_TIMEOUT)
    try:
        rank, world_size = distributed.get_rank(), distributed.get_world_size()
        yield DistributedContext(device, rank, world_size, local_world_size)
    finally:
        distributed.destroy_process_group()
