"""Formatters for the results of `count` and `watch`."""
