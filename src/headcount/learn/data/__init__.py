"""The input pipeline: labeled images to crops, targets and batches."""
