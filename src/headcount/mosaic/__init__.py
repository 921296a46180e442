"""Registration of overlapping views, and the partition of their union into one region per view."""
