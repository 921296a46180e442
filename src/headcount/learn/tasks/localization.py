"""The task of the networks that predict a likelihood map with one mode per head."""

from headcount.learn.data.batch import Batch
from headcount.learn.losses.segmentation import compute_localization_losses
from headcount.learn.tasks.base import Forward, Losses, TrainingTask


class LocalizationTask(TrainingTask):
    def compute_losses(self, forward: Forward, batch: Batch, progress: float) -> Losses:
        outputs = forward(*batch.inputs)
        stride = batch.inputs[0].shape[-1] // outputs["likelihood"].shape[-1]
        return compute_localization_losses(
            outputs, batch.targets, self.recipe.loss, stride, progress
        )
