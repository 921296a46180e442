"""Counting, merging and exporting of uploaded photos. The client holds all state."""
