"""The task of the networks that predict only a density map."""

from headcount.learn.data.batch import Batch
from headcount.learn.losses.density import DENSITY_LOSSES
from headcount.learn.tasks.base import Forward, Losses, TrainingTask


class DensityTask(TrainingTask):
    def compute_losses(self, forward: Forward, batch: Batch, progress: float) -> Losses:
        loss_function = DENSITY_LOSSES[self.recipe.network.architecture]
        return loss_function(forward(*batch.inputs), batch.targets, self.recipe.loss)
