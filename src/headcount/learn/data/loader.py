"""A deterministic data loader: a batch depends only on the seed and its index."""

import multiprocessing
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset

from headcount.learn.data.batch import Batch


@dataclass
class _SeededBatchDataset(Dataset[Batch]):
    sample_batch: Callable[[np.random.Generator], Batch]
    seed: int

    def __getitem__(self, index: int) -> Batch:
        return self.sample_batch(np.random.default_rng([self.seed, index]))


def create_data_loader(
    sample_batch: Callable[[np.random.Generator], Batch],
    seed: int,
    batch_indices: Iterator[int],
    worker_count: int,
) -> Iterator[Batch]:
    """Yield the batch of each index, prefetched by `worker_count` processes.

    Workers are forked during this call, so that they share the image cache. Without workers, or
    without fork (Windows), each batch is built in the thread that calls `next`.
    """
    dataset = _SeededBatchDataset(sample_batch, seed)
    if not worker_count or "fork" not in multiprocessing.get_all_start_methods():
        return map(dataset.__getitem__, batch_indices)
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)  # a forked process would deadlock on OpenCV's thread pool
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=batch_indices,
        num_workers=worker_count,
        multiprocessing_context="fork",
    )
    batches = iter(loader)
    cv2.setNumThreads(thread_count)
    return batches
