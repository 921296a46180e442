"""Batch counting of image and video archives on Ray Data, to Parquet. Needs the `ray` extra."""

from headcount.errors import MissingExtraError

try:
    from headcount.batch.runner import Outcome, count, watch
except ModuleNotFoundError as error:
    raise MissingExtraError("ray", error) from None

__all__ = ["Outcome", "count", "watch"]
