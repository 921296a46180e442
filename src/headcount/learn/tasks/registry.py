"""The training task of each network architecture."""

from headcount.learn.recipe import Architecture
from headcount.learn.tasks.base import TrainingTask
from headcount.learn.tasks.density import DensityTask
from headcount.learn.tasks.detection import DetectionTask
from headcount.learn.tasks.localization import LocalizationTask
from headcount.learn.tasks.multitask import MultitaskTask

TASK_CLASSES: dict[Architecture, type[TrainingTask]] = {
    "multitask": MultitaskTask,
    "compact": LocalizationTask,
    "unet": LocalizationTask,
    "bayesian": DensityTask,
    "can": DensityTask,
    "detector": DetectionTask,
    "mpsn": DetectionTask,
    "detr": DetectionTask,
}
