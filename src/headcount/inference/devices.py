"""ONNX Runtime execution providers, by device name."""

from typing import Literal

import onnxruntime

from headcount.errors import DeviceError, UsageError

Device = Literal["cpu", "cuda", "coreml"]
Provider = tuple[str, dict[str, str]]

_PROVIDERS: dict[str, Provider] = {
    "cpu": ("CPUExecutionProvider", {}),
    # Input shapes vary, so an exhaustive search per shape does not pay. TF32 shifts points.
    "cuda": ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}),
    "coreml": ("CoreMLExecutionProvider", {"ModelFormat": "MLProgram"}),
}
_REQUIREMENTS = {
    "cuda": "it needs an NVIDIA GPU and the GPU build of ONNX Runtime: "
    'pip install "onnxruntime-gpu[cuda,cudnn]" && '
    "pip install --force-reinstall --no-deps onnxruntime-gpu",
    "coreml": "it needs macOS 12 or later",
}


def select_providers(device: str) -> list[Provider]:
    """Return the provider of `device`, then the CPU's for the operators that it lacks."""
    if device not in _PROVIDERS:
        raise UsageError(f"device must be one of {', '.join(_PROVIDERS)}, got {device!r}")
    if _PROVIDERS[device][0] not in onnxruntime.get_available_providers():
        raise DeviceError(f"this ONNX Runtime has no {device} provider; {_REQUIREMENTS[device]}")
    if device == "cuda":
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
    return [_PROVIDERS[name] for name in dict.fromkeys([device, "cpu"])]


def require_active_provider(device: str, session: onnxruntime.InferenceSession) -> None:
    """Raise if ONNX Runtime fell back to the CPU, as it does when a provider fails to load."""
    if _PROVIDERS[device][0] not in session.get_providers():
        raise DeviceError(f"the {device} provider did not start; {_REQUIREMENTS[device]}")
