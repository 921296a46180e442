"""Association of head detections across frames."""
