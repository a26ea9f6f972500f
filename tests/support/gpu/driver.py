"""Runs the GPU code on CPU tensors, with Triton's real compiler and launcher and a fake libcuda.

The library stays loaded and would shadow a real one, so this is for a process of its own.
"""

import ctypes
import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

COMPILER = os.environ.get("CC") or "cc"
_ADDRESS = ctypes.c_void_p
_OnLaunch = ctypes.CFUNCTYPE(
    None, ctypes.POINTER(ctypes.c_uint), _ADDRESS, _ADDRESS, ctypes.POINTER(_ADDRESS)
)


class Launched(NamedTuple):
    """What reached `cuLaunchKernelEx`."""

    kernel: Any  # Triton's compiled kernel
    grid: tuple[int, int]
    threads: int
    stream: int
    device: int
    parameters: list[int]
    plan: Any
    tensors: list[Any]  # the target, the source and, if there is one, the fill


class StandIn:
    """A fake H100. `device` and `streams` hold the current device and streams."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        library = Path(self._folder.name, "libcuda.so.1")
        source, soname = Path(__file__).with_name("libcuda.c"), f"-Wl,-soname,{library.name}"
        subprocess.run([COMPILER, "-shared", "-fPIC", soname, "-o", library, source], check=True)
        library.with_suffix("").symlink_to(library)  # older releases of Triton link to this name
        os.environ["TRITON_LIBCUDA_PATH"] = self._folder.name
        self._on_launch = _ADDRESS.in_dll(ctypes.CDLL(library, ctypes.RTLD_GLOBAL), "on_launch")

        import triton
        from triton.backends.nvidia.driver import CudaDriver

        self.device, self.streams = 0, {0: 0}
        driver = CudaDriver()
        driver.get_current_device = lambda: self.device
        driver.get_current_stream = lambda device: self.streams[device]
        driver.get_device_capability = lambda device: (9, 0)
        triton.runtime.driver.set_active(driver)

    @contextmanager
    def routed(self):
        """Make tensorpad treat every tensor as a CUDA tensor."""
        from tensorpad.backends.torch import gpu, routes, tensors

        with (
            patch.object(routes, "cpu", gpu),
            patch.object(tensors, "try_pad_tensor", lambda *_: None),
        ):
            yield

    @contextmanager
    def watched(self, react):
        """Call `react` with each launch. ctypes would drop its errors, so raise them on exit."""
        from tensorpad.backends.torch.gpu_launch import Launch

        errors, launch, current = [], Launch.__call__, []

        def noted(self, target, source, fills=None, bits=0):
            current[:] = self.plan, [one for one in (target, source, fills) if one is not None]
            launch(self, target, source, fills, bits)

        def on_launch(sizes, stream, function, parameters):
            try:
                kernel = _kernel_at(function)
                widths = re.findall(r"\.param \.[a-z](\d+)", kernel.asm["ptx"])
                values = [
                    int.from_bytes(ctypes.string_at(parameters[place], int(bits) // 8), "little")
                    for place, bits in enumerate(widths)
                ]
                grid, (plan, tensors) = (sizes[0], sizes[1]), current
                react(
                    Launched(
                        kernel, grid, sizes[3], stream or 0, self.device, values, plan, tensors
                    )
                )
            except BaseException as error:
                errors.append(error)

        callback = _OnLaunch(on_launch)
        self._on_launch.value = ctypes.cast(callback, _ADDRESS).value
        try:
            with patch.object(Launch, "__call__", noted):
                yield
        finally:
            self._on_launch.value = None
        if errors:
            raise errors[0]


def _kernel_at(function):
    from tensorpad.backends.torch.gpu_kernels import gradient_kernel, pad_kernel

    caches = [*pad_kernel.device_caches.values(), *gradient_kernel.device_caches.values()]
    return next(one for cache in caches for one in cache[0].values() if one.function == function)
