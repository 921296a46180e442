"""Networks, losses and training. The only package that imports PyTorch: install `[train]`."""

try:
    from headcount.learn.losses.persistence import PersistenceLoss
except ModuleNotFoundError as error:
    from headcount.errors import MissingExtraError

    raise MissingExtraError("train", error) from None

__all__ = ["PersistenceLoss"]
