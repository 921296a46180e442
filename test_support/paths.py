"""Locations of the repository's sample image, fixtures and command."""

import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[1]
SAMPLE_IMAGE_PATH = REPOSITORY_ROOT / "examples" / "crossing.jpg"
HEADCOUNT_COMMAND = [sys.executable, "-m", "headcount"]
RELEASE_FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "v0.1.0"
