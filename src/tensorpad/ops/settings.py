"""The kernel's threads, instruction set and buffer pool."""

import os
import sys
import warnings
from typing import Any

import tensorpad._native as _native
from tensorpad.core.arguments import as_int
from tensorpad.core.errors import PadError
from tensorpad.ops.neighbours import allowed_threads, when_imported


def set_num_threads(threads: int | None) -> None:
    """Set the maximum number of threads that one pad uses, up to 64.

    `None` restores the default: one per CPU that the process may run on, up to 16, and within
    `OMP_NUM_THREADS` and the CPU quota of a container.
    """
    if threads is not None and as_int(threads, "threads") < 1:
        raise PadError(f"threads must be at least 1, not {threads}")
    if threads is None:
        _native.set_threads(0, min(allowed_threads(), sys.maxsize))
    else:
        _native.set_threads(min(int(threads), sys.maxsize))


def set_pool_limit(limit: int) -> int:
    """Set how many bytes of freed NumPy results are kept for reuse, and return the old limit.

    The default is 256 MiB. The excess is freed at once, so 0 empties the pool and switches it off.
    """
    if as_int(limit, "limit") < 0:
        raise PadError(f"limit must not be negative, but is {limit}")
    previous = _native.settings()["pool_limit"]
    _native.set_pool_bytes(min(int(limit), sys.maxsize))
    return previous


def show_config() -> None:
    """Print the version, and the instruction set, threads and pool that the kernel uses."""
    from importlib.metadata import version

    settings = _native.settings()
    print(f"tensorpad {version('tensorpad')}, NumPy {version('numpy')}")
    print(f"instruction set: {settings['isa']}")
    print(f"threads: {settings['threads']}")
    print(f"pool: {settings['pool_bytes'] / 2**20:.0f} of {settings['pool_limit'] / 2**20:.0f} MiB")


def _apply_environment() -> None:
    """Apply the `TENSORPAD_` variables.

    A bad value only warns, because machines with different CPUs may share one environment.
    """
    isa = os.environ.get("TENSORPAD_ISA", "").strip().lower()
    supported = _native.settings()["supported_isas"]
    if isa in supported:
        _native.select_isa(isa)
    elif isa:
        message = f"TENSORPAD_ISA={isa!r} is ignored; this CPU runs {', '.join(supported)}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    set_num_threads(None)
    if threads := os.environ.get("TENSORPAD_NUM_THREADS", "").strip():
        try:
            set_num_threads(int(threads))
        except ValueError:
            message = f"TENSORPAD_NUM_THREADS={threads!r} is ignored; it must be 1 or more"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _join_threadpoolctl(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "tensorpad"
        filename_prefixes = ("_native",)
        check_symbols = ("tensorpad_thread_pool",)

        def get_num_threads(self) -> int:
            return _native.settings()["threads"]

        def set_num_threads(self, threads: int) -> None:
            if threads == self.get_num_threads():
                return
            # Prefer the default if it gives this number, because it tracks later changes of CPU
            # affinity.
            set_num_threads(None)
            if threads != self.get_num_threads():
                set_num_threads(max(threads, 1))

        def get_version(self) -> None:
            return None

    threadpoolctl.register(Controller)


_apply_environment()
when_imported("threadpoolctl", "register", _join_threadpoolctl)
