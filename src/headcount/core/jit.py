"""Numba compilation. This is the only module that uses Numba's private cache API."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _FastLoadingCache(FunctionCache):  # type: ignore[misc]
    """Skips loading Numba's compiler, which takes a quarter of the time to count one photo."""

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)  # compiled code needs only the runtime
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None  # reached if the guard suppressed an I/O error


def jit_compile(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache the machine code on disk."""
    kernel = njit(nogil=True)(function)
    with suppress(RuntimeError):  # raised if no cache directory is writable
        kernel._cache = _FastLoadingCache(function)
    return cast(Function, kernel)
