"""Readers of published benchmark datasets."""
