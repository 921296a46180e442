"""Running a model: its file and card, tiles and zoom levels, and decoding maps into dots."""
