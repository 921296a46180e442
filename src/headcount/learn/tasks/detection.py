"""The task of the networks that predict boxes from a frame and its motion image."""

from headcount.learn.data.batch import Batch
from headcount.learn.losses.detection import DETECTION_LOSSES
from headcount.learn.tasks.base import Forward, Losses, TrainingTask


class DetectionTask(TrainingTask):
    def compute_losses(self, forward: Forward, batch: Batch, progress: float) -> Losses:
        loss_function = DETECTION_LOSSES[self.recipe.network.architecture]
        return loss_function(forward(*batch.inputs), batch.targets)
