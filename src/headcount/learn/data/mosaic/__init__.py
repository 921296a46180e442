"""Batches for the multitask network. Each crop is one image region, or a mosaic of four."""
