"""Measure the CPU time of each stage of a `compact` training step, on one thread.

    python -m benchmarks.training_step ShanghaiTech/part_A

The persistence loss is timed forward and backward on the bundled model's own likelihood. In
training, each micro-batch is loaded by the thread that then runs it.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import process_time

import torch

from headcount.inference.loading import BUNDLED_MODELS
from headcount.learn.engine.micro_batches import has_bfloat16
from headcount.learn.export import load_network
from headcount.learn.models.factory import freeze_slow_filters
from headcount.learn.recipe import load_recipe
from headcount.learn.tasks.localization import LocalizationTask

BATCH_COUNT = 12


def main(dataset_path: Path) -> None:
    torch.set_num_threads(1)
    device, recipe = torch.device("cpu"), load_recipe("compact")
    network, card = load_network(BUNDLED_MODELS["photo"])
    freeze_slow_filters(network.train().to(memory_format=torch.channels_last))
    training_data = LocalizationTask.load_data([dataset_path], recipe, card, classes=())
    task = LocalizationTask(recipe, card, training_data, device)
    batches = task.iterate_batches(itertools.count(), worker_count=0)
    stage_seconds = Counter[str]()

    @contextmanager
    def time_stage(name: str) -> Iterator[None]:
        start_time = process_time()
        yield
        stage_seconds[name] += process_time() - start_time

    def run_step() -> None:
        with time_stage("loading"):
            batch = next(batches)
        with time_stage("network and other losses"):
            with torch.autocast("cpu", enabled=has_bfloat16(device)):
                outputs = network(*batch.inputs)
            sum(task.compute_losses(lambda _: outputs, batch, progress=0).values()).backward()
        detached = {"likelihood": outputs["likelihood"].detach().requires_grad_()}
        with time_stage("persistence loss"):
            task.compute_losses(lambda _: detached, batch, progress=1)["persistence"].backward()

    for sample in training_data.samples:  # fill the cache, as the first epoch does
        training_data.image_cache.load(sample.require_image_path())
    run_step()  # warm-up
    stage_seconds.clear()
    for _ in range(BATCH_COUNT):
        run_step()
    for name, seconds in stage_seconds.items():
        fraction = seconds / stage_seconds.total()
        print(f"{name:25} {1000 * seconds / BATCH_COUNT:7.1f} ms per batch {fraction:6.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
