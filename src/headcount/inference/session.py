"""The interface to an inference runtime, and its ONNX Runtime implementation."""

import ctypes
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from headcount.errors import DeviceError, ModelError
from headcount.inference.devices import require_active_provider, select_providers

NetworkInputs = Mapping[str, NDArray[np.uint8]]
NetworkOutputs = dict[str, NDArray[np.float32]]

onnxruntime.disable_telemetry_events()

_live_sessions = weakref.WeakSet[onnxruntime.InferenceSession]()


def _leak_inherited_sessions() -> None:
    """In a forked child, destroying a session would wait forever for the parent's threads."""
    for session in _live_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(after_in_child=_leak_inherited_sessions)


class Session(Protocol):
    """A loaded network. Implementations must be thread-safe."""

    @property
    def output_names(self) -> Sequence[str]: ...

    def run(self, inputs: NetworkInputs) -> NetworkOutputs:
        """Run one batch of 8-bit RGB inputs, (N, H, W, 3). Unused inputs are ignored."""


class OnnxSession:
    def __init__(self, content: bytes, thread_count: int, device: str) -> None:
        options = onnxruntime.SessionOptions()
        # With its default of 0, ONNX Runtime pins a thread to each core of the host, whatever the
        # affinity mask. With an explicit count it pins none.
        options.intra_op_num_threads = thread_count
        options.log_severity_level = 4  # failures are raised, so they need not be logged
        options.enable_mem_pattern = False  # it caches one plan per input shape, and shapes vary
        providers = select_providers(device)
        try:
            session = onnxruntime.InferenceSession(
                content, options, providers, enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base class
            reason = str(error).rpartition(" : ")[2].strip()
            if device != "cpu":
                OnnxSession(content, 1, "cpu")  # raises ModelError if the file is the cause
                raise DeviceError(f"the model does not run on {device}: {reason}") from error
            raise ModelError(f"damaged, or not an ONNX model ({reason})") from error
        require_active_provider(device, session)
        self._session = session
        self.metadata: Mapping[str, str] = session.get_modelmeta().custom_metadata_map
        _live_sessions.add(session)
        self._input_names = [node.name for node in session.get_inputs()]
        self.output_names = [node.name for node in session.get_outputs()]

    def run(self, inputs: NetworkInputs) -> NetworkOutputs:
        outputs = self._session.run(None, {name: inputs[name] for name in self._input_names})
        return dict(zip(self.output_names, outputs, strict=True))
