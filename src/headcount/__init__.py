"""Find every person in an image."""

import os
from typing import TYPE_CHECKING

from headcount.errors import HeadcountError

if TYPE_CHECKING:
    from headcount.core.merged_count import MergedCount
    from headcount.core.reading import Reading
    from headcount.core.results import People
    from headcount.pipeline.count import count
    from headcount.pipeline.count_merged import count_merged
    from headcount.pipeline.watch import watch
    from headcount.pipeline.watcher import Watcher
    from headcount.visualization.notebook import draw

__version__ = "0.1.0"
__all__ = [
    "HeadcountError",
    "MergedCount",
    "People",
    "Reading",
    "Watcher",
    "count",
    "count_merged",
    "draw",
    "watch",
]

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Imported on first use, so that `headcount --help` and `headcount.topology` start quickly.
_LAZY_MODULES = {
    "MergedCount": "headcount.core.merged_count",
    "People": "headcount.core.results",
    "Reading": "headcount.core.reading",
    "Watcher": "headcount.pipeline.watcher",
    "count": "headcount.pipeline.count",
    "count_merged": "headcount.pipeline.count_merged",
    "draw": "headcount.visualization.notebook",
    "watch": "headcount.pipeline.watch",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'headcount' has no attribute {name!r}")
    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES})
