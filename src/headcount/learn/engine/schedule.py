"""The learning rate as a function of the step and the training progress."""

from headcount.learn.recipe import ScheduleRecipe

WARMUP_STEPS = 50
DECAY_START_PROGRESS = 0.3


def compute_learning_rate(schedule: ScheduleRecipe, step: int, progress: float) -> float:
    """Linear warmup and linear decay to zero, divided by 10 at each milestone reached."""
    factor = 1.0
    if schedule.use_lr_schedule:
        factor = min((step + 1) / WARMUP_STEPS, 1, (1 - progress) / (1 - DECAY_START_PROGRESS))
    milestone_count = sum(progress >= milestone for milestone in schedule.lr_milestones)
    return schedule.learning_rate * (factor / 10**milestone_count)
