"""Overlays, heatmaps and plots."""
