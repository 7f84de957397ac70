"""Decorators that compile kernels with Numba, and a timer that excludes the compilation."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

import numba
from numba.core import event

# Sums may be reordered, so that they vectorize. Infinity and NaN keep their IEEE semantics.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILER_EVENT = "numba:compiler_lock"


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use, and cache it in `__pycache__` or in the user's cache directory."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither directory is writable, so each process compiles it.
        return numba.njit(**_OPTIONS)(function)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for inlining into other kernels. Python code cannot call it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class _CompilationNotice(event.Listener):
    """Tells a user at a terminal, once per process, why the first use of this package is slow."""

    _is_shown = False

    def on_start(self, event: Any) -> None:
        if not self._is_shown and str(event.data["dispatcher"].py_func.__module__).startswith("pymoo_stop."):
            self._is_shown = True
            if sys.stderr is not None and sys.stderr.isatty() and multiprocessing.parent_process() is None:
                print("Compiling kernels; later runs load them from the cache.", file=sys.stderr)

    def on_end(self, event: object) -> None:
        """Do nothing."""


event.register("numba:compile", _CompilationNotice())


class CpuTimer(event.Listener):
    """A context manager that measures the CPU `seconds` of this thread, except compiling or loading kernels."""

    def __enter__(self) -> Self:
        self.seconds = -time.thread_time()
        self._thread_id = threading.get_ident()
        self._lock_depth = 0
        event.register(_COMPILER_EVENT, self)
        return self

    def __exit__(self, *exception: object) -> None:
        event.unregister(_COMPILER_EVENT, self)
        self.seconds += time.thread_time()

    def on_start(self, event: object) -> None:
        """Pause when this thread acquires the compiler lock, which is reentrant."""
        if threading.get_ident() == self._thread_id:
            self.seconds += 0 if self._lock_depth else time.thread_time()
            self._lock_depth += 1

    def on_end(self, event: object) -> None:
        """Resume when this thread releases the compiler lock."""
        if threading.get_ident() == self._thread_id:
            self._lock_depth -= 1
            self.seconds -= 0 if self._lock_depth else time.thread_time()
