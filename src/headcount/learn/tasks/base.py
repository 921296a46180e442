"""The interface between the trainer and a network architecture."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from headcount.learn.data.collate import create_batch_builder, get_training_resize_config
from headcount.learn.data.loader import create_data_loader
from headcount.learn.data.training_data import TrainingData, load_training_data
from headcount.learn.recipe import Recipe
from headcount.model_card import ModelCard

Forward = Callable[..., Any]  # the network's forward pass, under autocast
Losses = dict[str, Tensor]  # weighted scalar terms; the trainer minimizes their sum


@dataclass(frozen=True)
class TrainingTask(ABC):
    """Supplies batches and maps each to named losses. The trainer never inspects a batch."""

    recipe: Recipe
    card: ModelCard
    training_data: TrainingData
    device: torch.device

    @classmethod
    def load_data(
        cls,
        dataset_paths: Sequence[Path],
        recipe: Recipe,
        card: ModelCard,
        classes: Collection[str],
    ) -> TrainingData:
        """Read the labels, and split the samples into training and validation."""
        resize_config = get_training_resize_config(recipe)
        return load_training_data(dataset_paths, recipe, classes, resize_config)

    def iterate_batches(self, batch_indices: Iterator[int], worker_count: int) -> Iterator[Any]:
        """Return an iterator of one batch per index, on `device`.

        A batch must depend only on the recipe's seed and its index, so that a resumed or
        distributed run samples the same batches. On a CPU each micro-batch thread has its own
        iterator.
        """
        builder = create_batch_builder(self.training_data, self.recipe, self.card)
        seed = self.recipe.schedule.seed
        batches = create_data_loader(builder.sample_batch, seed, batch_indices, worker_count)
        return (batch.to(self.device) for batch in batches)

    @abstractmethod
    def compute_losses(self, forward: Forward, batch: Any, progress: float) -> Losses:
        """Run `forward` on `batch`. `progress` is the completed fraction of the run."""
