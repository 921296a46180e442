"""Labeled datasets: one reader per format, each producing `Sample` objects."""

from headcount.datasets.loader import read_dataset
from headcount.datasets.sample import Dataset, Sample

__all__ = ["Dataset", "Sample", "read_dataset"]
