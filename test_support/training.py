"""Builders of training inputs, and helpers that inspect training runs."""

import numpy as np
import torch

from headcount.learn.data.image_cache import ImageCache
from headcount.learn.data.training_data import TrainingData
from headcount.learn.export import load_network
from headcount.learn.recipe import Recipe


def make_training_data(*samples, resize_config=None):
    return TrainingData([*samples], np.ones(len(samples)), {}, (), ImageCache(1, resize_config))


def make_minimal_recipe(steps=6, crops=None, **schedule):
    """A compact counter with random weights, small crops and one validation."""
    return Recipe.model_validate(
        {
            "network": {"pretrained": False},
            "crops": {"size": 64, "batch_size": 2, **(crops or {})},
            "schedule": {"steps": steps, "validation_count": 1, **schedule},
        }
    )


def read_flat_weights(model_path):
    network, _ = load_network(model_path)
    return torch.cat([tensor.flatten() for tensor in network.state_dict().values()])


def interrupt_at_step(step):
    """Return an `on_step` callback that simulates Ctrl-C."""

    def interrupt(report):
        if report.step == step:
            raise KeyboardInterrupt

    return interrupt
