"""The mutable state of a run, saved as one safetensors file."""

import copy
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.optim.swa_utils import get_ema_multi_avg_fn

from headcount.core.filesystem import write_atomically
from headcount.errors import TrainingError
from headcount.learn.engine.optimizers import build_optimizer
from headcount.learn.models.factory import Network
from headcount.learn.recipe import ScheduleRecipe

_EMA_WARMUP_STEPS = 10


@dataclass
class TrainingProgress:
    """The field names are stored in checkpoints."""

    step: int = 0
    elapsed_seconds: float = 0
    validation_count: int = 0
    validation_seconds: float = 0
    best_selection_metric: float | None = None


class TrainingState:
    """The network, its exponential moving average (EMA), the optimizer and the best model."""

    def __init__(self, network: Network, schedule: ScheduleRecipe) -> None:
        self.network = network
        self.ema_network = copy.deepcopy(network)
        self.optimizer = build_optimizer(network, schedule)
        self.progress = TrainingProgress()
        self.best_model_bytes = b""
        self._ema_decay = schedule.ema_decay
        # Listed once. timm's ModelEmaV3 rebuilds both state dicts and copies every batch norm
        # counter separately on each update.
        self._ema_tensors, self._network_tensors = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (self.ema_network, network)
        )

    def update_ema(self) -> None:
        """The decay warms up; otherwise the initial weights would dominate a short run's EMA."""
        step = self.progress.step
        decay = min(self._ema_decay, step / (step + _EMA_WARMUP_STEPS))
        get_ema_multi_avg_fn(decay)(self._ema_tensors, self._network_tensors, None)  # type: ignore[no-untyped-call]

    def save_checkpoint(self, path: Path) -> None:
        groups = {
            "network": self.network.state_dict(),
            "ema": self.ema_network.state_dict(),
            "best": {"model": torch.tensor(np.frombuffer(self.best_model_bytes, np.uint8))},
            **self.optimizer.state_dict()["state"],  # keyed by parameter index
        }
        tensors = {
            f"{group_name}/{name}": tensor.cpu().contiguous()
            for group_name, group in groups.items()
            for name, tensor in group.items()
        }
        metadata = {"progress": json.dumps(asdict(self.progress))}
        with write_atomically(path, overwrite=True) as temporary_path:
            temporary_path.write_bytes(save(tensors, metadata))

    def load_checkpoint(self, path: Path) -> None:
        groups: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                self.progress = TrainingProgress(**json.loads(file.metadata()["progress"]))
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group_name, _, name = key.partition("/")
                    groups.setdefault(group_name, {})[name] = file.get_tensor(key).clone()
            self.network.load_state_dict(groups.pop("network"))
            self.ema_network.load_state_dict(groups.pop("ema"))
            self.best_model_bytes = groups.pop("best")["model"].numpy().tobytes()
        except (SafetensorError, OSError, KeyError, TypeError, RuntimeError) as error:
            raise TrainingError(
                f"checkpoint {path} is damaged ({error}); delete it to restart from step 0"
            ) from None
        optimizer_state = {int(index): group for index, group in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})
        # Fused kernels iterate in memory order, so each moment needs its parameter's strides.
        for parameter, moments in self.optimizer.state.items():
            for name in moments.keys() - {"step"}:
                moments[name] = torch.empty_like(parameter).copy_(moments[name])
