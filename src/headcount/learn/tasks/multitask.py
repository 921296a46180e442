"""The task of the multitask network."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headcount.learn.data.mosaic.device_augmentation import (
    AugmentationParameters,
    augment_colors,
    sample_augmentation_parameters,
    synthesize_motion,
)
from headcount.learn.data.mosaic.sampler import MosaicSampler
from headcount.learn.losses.multitask import compute_multitask_losses
from headcount.learn.tasks.base import Forward, Losses, TrainingTask

TensorBatch = dict[str, Tensor]


class MultitaskTask(TrainingTask):
    def iterate_batches(
        self, batch_indices: Iterator[int], worker_count: int
    ) -> Iterator[TensorBatch]:
        batches: Iterator[TensorBatch] = map(self._sample_batch, batch_indices)
        if worker_count:
            batches = self._prefetch_batches(batch_indices, worker_count)
        return self._copy_to_gpu(batches) if self.device.type == "cuda" else batches

    def compute_losses(self, forward: Forward, batch: TensorBatch, progress: float) -> Losses:
        generator = torch.Generator(self.device).manual_seed(int(batch["noise_seed"]))
        size = batch["images"].shape[1]
        noise = torch.randn(2, 1, size, size, 3, generator=generator, device=self.device)
        tensors = {name: tensor for name, tensor in batch.items() if name != "noise_seed"}
        outputs = forward(*self._build_inputs(tensors, *noise.permute(0, 1, 4, 2, 3)))
        losses = self._compute_terms(outputs, tensors)
        return {name: getattr(self.recipe.loss, name) * loss for name, loss in losses.items()}

    @cached_property
    def _sampler(self) -> MosaicSampler:
        pin_memory = self.device.type == "cuda"
        return MosaicSampler(self.training_data, self.recipe.crops, self.card, pin_memory)

    @cached_property
    def _build_inputs(self) -> Callable[..., tuple[Tensor, ...]]:
        augment, has_motion = self.recipe.crops.augment, self.card.motion != "none"

        def build_inputs(
            batch: TensorBatch, image_noise: Tensor, motion_noise: Tensor
        ) -> tuple[Tensor, ...]:
            parameters = AugmentationParameters(
                *(batch[field_name] for field_name in AugmentationParameters._fields)
            )
            images = batch["images"].permute(0, 3, 1, 2) / 255
            if augment:
                images = augment_colors(images, image_noise, parameters)
            if not has_motion:
                return (images,)
            return images, synthesize_motion(images, batch["flow"], motion_noise, parameters)

        return self._compile_if_enabled(build_inputs)

    @cached_property
    def _compute_terms(self) -> Callable[..., Losses]:
        return self._compile_if_enabled(compute_multitask_losses)

    def _compile_if_enabled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return torch.compile(function) if self.recipe.schedule.compile else function

    def _sample_batch(self, index: int) -> TensorBatch:
        rng, crops = np.random.default_rng([self.recipe.schedule.seed, index]), self.recipe.crops
        batch = self._sampler.sample_batch(rng)
        batch |= sample_augmentation_parameters(crops.batch_size, crops.grayscale_probability, rng)
        if self.device.type == "cuda":
            batch = {name: tensor.pin_memory() for name, tensor in batch.items()}
        return batch | {"noise_seed": torch.tensor(rng.integers(2**62))}

    def _prefetch_batches(self, indices: Iterator[int], worker_count: int) -> Iterator[TensorBatch]:
        first_batch = self._sample_batch(next(indices))  # builds the sampler once, in this thread
        with ThreadPoolExecutor(worker_count) as executor:
            futures = deque(
                executor.submit(self._sample_batch, index)
                for index in islice(indices, 2 * worker_count)
            )
            yield first_batch
            for index in indices:
                futures.append(executor.submit(self._sample_batch, index))
                yield futures.popleft().result()

    def _copy_to_gpu(self, batches: Iterator[TensorBatch]) -> Iterator[TensorBatch]:
        """Copy on a second stream, so that the transfer overlaps the previous step."""
        copy_stream = torch.cuda.Stream(self.device)  # type: ignore[no-untyped-call]
        compute_stream = torch.cuda.current_stream(self.device)
        for batch in batches:
            noise_seed = batch.pop("noise_seed")
            with torch.cuda.stream(copy_stream):
                batch = {
                    name: host_tensor.to(self.device, non_blocking=True)
                    for name, host_tensor in batch.items()
                }
            compute_stream.wait_stream(copy_stream)
            for tensor in batch.values():
                tensor.record_stream(compute_stream)
            yield batch | {"noise_seed": noise_seed}
