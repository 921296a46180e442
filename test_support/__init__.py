"""Builders and local servers shared by the tests, benchmarks and experiments."""
