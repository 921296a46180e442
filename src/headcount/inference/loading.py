"""Creating a predictor from a model file."""

import base64
import os
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from headcount.core.cpu import count_usable_cores
from headcount.errors import ModelError, UsageError
from headcount.inference.batching_session import BatchingSession
from headcount.inference.predictor import Predictor
from headcount.inference.session import OnnxSession
from headcount.model_card import INT8_GRAPH_KEY, read_card, read_metadata

ModelSource = str | os.PathLike[str] | None

BUNDLED_MODELS = {
    name: Path(__file__).parents[1] / "bundled" / f"{name}.onnx" for name in ("photo", "video")
}
PRECISION_VARIABLE = "HEADCOUNT_PRECISION"
_MAX_MODEL_BYTES = 2**31  # the limit of a protobuf message


def create_predictor(
    content: bytes, threads: int | None = None, device: str = "cpu", precision: str | None = None
) -> Predictor:
    """Load the model file `content`. One run uses `threads` threads, or all usable cores.

    A CPU runs the file's INT8 graph, if it has one, unless `precision` is "float32". The default
    of `precision` is the environment variable HEADCOUNT_PRECISION.
    """
    allows_int8 = (precision or _read_precision()) == "int8" and device == "cpu"
    metadata = read_metadata(content) if allows_int8 and INT8_GRAPH_KEY.encode() in content else {}
    thread_count = threads or count_usable_cores()
    if INT8_GRAPH_KEY in metadata:
        card = read_card(content, metadata)
        session = OnnxSession(base64.b64decode(metadata[INT8_GRAPH_KEY]), thread_count, device)
    else:
        session = OnnxSession(content, thread_count, device)
        card = read_card(content, session.metadata)
    # A CPU is faster with concurrent calls, whose activations fit in its caches.
    return Predictor(BatchingSession(session) if device == "cuda" else session, card)


def _read_precision() -> str:
    precision = os.environ.get(PRECISION_VARIABLE) or "int8"
    if precision not in ("int8", "float32"):
        raise UsageError(f"{PRECISION_VARIABLE} must be int8 or float32, got {precision!r}")
    return precision


def resolve_model_path(model: ModelSource) -> Path:
    """Return the file for a bundled model's name or a path. None is the model `photo`."""
    if model is None:
        return BUNDLED_MODELS["photo"]
    return BUNDLED_MODELS.get(model, Path(model)) if isinstance(model, str) else Path(model)


def load_predictor(
    model: ModelSource = None, threads: int | None = None, device: str = "cpu"
) -> Predictor:
    """Load a model by name or path. The predictor is cached until the file changes."""
    path = resolve_model_path(model)
    try:
        status = path.stat()
        if status.st_size > _MAX_MODEL_BYTES:
            raise ModelError(f"an ONNX model has at most 2 GB, got {status.st_size:,} bytes")
        # A forked child has none of the runtime's threads, so it needs its own session.
        cache_key = (status.st_mtime_ns, status.st_size, os.getpid(), _read_precision())
        return _load_cached(path.resolve(), cache_key, threads or count_usable_cores(), device)
    except OSError as error:
        raise ModelError(f"model {path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"model {path}: {error}") from error


@lru_cache(maxsize=8)
def _load_cached(path: Path, cache_key: Hashable, threads: int, device: str) -> Predictor:
    return create_predictor(path.read_bytes(), threads, device)
