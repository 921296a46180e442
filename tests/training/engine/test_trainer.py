"""The training loop's contract with a task."""

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

from headcount.errors import TrainingError
from headcount.learn.engine import trainer
from headcount.learn.engine.train import train
from headcount.learn.tasks.base import TrainingTask
from headcount.learn.tasks.registry import TASK_CLASSES
from test_support.training import interrupt_at_step, make_minimal_recipe


class NoiseTask(TrainingTask):
    """Has its own batch type and iterator. The term "index" reports each batch's index."""

    def iterate_batches(self, batch_indices, worker_count):
        for index in batch_indices:
            generator = torch.Generator(self.device).manual_seed(index)
            yield index, torch.rand(2, 3, 64, 64, generator=generator, device=self.device)

    def compute_losses(self, forward, batch, progress):
        index, images = batch
        losses = {name: output.square().mean() for name, output in forward(images).items()}
        return losses | {"index": torch.full((), float(index), device=self.device)}


class ScalarReadCounter(TorchDispatchMode):
    """Counts `item()`, `float()` and `bool()` on tensors, which would synchronize a GPU."""

    read_count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.read_count += function is torch.ops.aten._local_scalar_dense.default
        return function(*args, **(kwargs or {}))


@pytest.fixture
def noise_task(monkeypatch):
    monkeypatch.setitem(TASK_CLASSES, "compact", NoiseTask)


@pytest.mark.usefixtures("noise_task")
def test_reports_hold_mean_named_losses_since_the_previous_report(
    tmp_path, blob_dataset, monkeypatch
):
    monkeypatch.setitem(trainer.SYNC_INTERVAL_STEPS, "cpu", 2)
    recipe, reports = make_minimal_recipe(5), []
    train([blob_dataset], tmp_path / "m.onnx", recipe, device="cpu", on_step=reports.append)
    # Each step consumes two batch indices.
    assert [(report.step, report.losses["index"]) for report in reports] == [
        (2, 1.5),
        (4, 5.5),
        (5, 8.5),
    ]
    assert reports[0].losses.keys() == {"likelihood", "density", "size", "index"}


@pytest.mark.usefixtures("noise_task")
@pytest.mark.parametrize("optimizer", ["adamw", "muon", "sgd"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_step_reads_no_value_from_the_device(
    tmp_path, blob_dataset, monkeypatch, optimizer, device
):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    counter, run_step = ScalarReadCounter(), trainer.Trainer._run_step

    def run_monitored_step(self, runner):
        if device == "cpu":
            with counter:
                return run_step(self, runner)
        torch.cuda.set_sync_debug_mode("error")
        try:
            return run_step(self, runner)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(trainer.Trainer, "_run_step", run_monitored_step)
    monkeypatch.setitem(trainer.SYNC_INTERVAL_STEPS, device, 2)
    recipe = make_minimal_recipe(crops={"micro_batch_count": 1}, optimizer=optimizer)
    with pytest.raises(KeyboardInterrupt):
        train(
            [blob_dataset], tmp_path / "m.onnx", recipe, device=device, on_step=interrupt_at_step(2)
        )
    assert counter.read_count == 0


@pytest.mark.parametrize("sync_interval", [1, 4])
def test_divergence_names_the_learning_rate_and_is_never_checkpointed(
    tmp_path, blob_dataset, monkeypatch, sync_interval
):
    monkeypatch.setitem(trainer.SYNC_INTERVAL_STEPS, "cpu", sync_interval)
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "MAX_CHECKPOINT_TIME_FRACTION", float("inf"))
    recipe = make_minimal_recipe(40, learning_rate=1e30)
    with pytest.raises(TrainingError, match="learning_rate"):
        train([blob_dataset], tmp_path / "m.onnx", recipe, device="cpu")
    tensors = [
        weight for path in tmp_path.glob("*.safetensors") for weight in load_file(path).values()
    ]
    assert all(tensor.isfinite().all() for tensor in tensors)
