"""Launches a planned kernel. Only this file uses Triton's compiled kernels and its driver.

`kernel[grid](...)` inspects every argument on every call, and compiles again whenever a number
becomes 1 or a multiple of 16. We avoid both. Each variant is compiled once, with dummy numbers and
addresses that Triton cannot specialise on, and then its launcher is called directly. If a Triton
release lacks the internals for this, we use its normal launch, which is slower but equivalent.
"""

from types import SimpleNamespace
from typing import Any

import torch
import triton
from torch import Tensor

from tensorpad.backends.torch.gpu_plan import CHUNK, LANES, Plan

# `enable_fp_fusion` has no effect on these kernels, but Triton 3.9 warns if it is not set.
_OPTIONS = {"num_warps": 1 if torch.version.hip else LANES // 32, "enable_fp_fusion": False}
# A launcher does not check its arguments, so call it only in releases whose order we know.
_KNOWS_LAUNCHER = triton.__version__.split(".")[:2] in [["3", minor] for minor in "6789"]
_HOOKS: Any = getattr(getattr(triton, "knobs", None), "runtime", None)
_DRIVERS = triton.runtime.driver

# For each variant: the compiled kernel, and (launcher, function, metadata) for a direct call.
# Either is `None` if this Triton release does not provide it.
_compiled: dict[tuple[Any, ...], tuple[Any, Any]] = {}


class Launch:
    """A kernel's launch on tensors of one layout and one device.

    Args:
        types: The names of Triton's dtypes for the target, the source and any fill in memory.
    """

    __slots__ = ("_compiled", "_device", "_direct", "_kernel", "_types", "plan")

    def __init__(self, kernel: Any, plan: Plan, types: tuple[str, ...], device: int) -> None:
        self._kernel, self.plan, self._types, self._device = kernel, plan, types, device
        key = id(kernel), plan.variant, types, device
        known = _compiled.get(key)
        if known is None:
            known = _compiled[key] = _compile(kernel, plan, types, device)
        self._compiled, self._direct = known

    def __call__(
        self, target: Tensor, source: Tensor, fills: Tensor | None = None, bits: int = 0
    ) -> None:
        """Queue the kernel on the current stream of the tensors' device."""
        grid, numbers, (parts, group, is_wide) = self.plan
        to, at = target.data_ptr(), source.data_ptr()
        # The plan checked the other addresses, but assumed that a new result is aligned.
        if group > 1 and (to | at) % CHUNK:
            raise RuntimeError(f"PyTorch's allocator must align tensors to {CHUNK} bytes")
        if self._compiled is None:
            tensors = zip((target, source, fills), self._types, strict=False)
            pointers = _three([triton.reinterpret(one, _dtype(name)) for one, name in tensors])
            with torch.cuda.device_of(target):
                self._kernel[grid](*pointers, bits, numbers, parts, group, is_wide, **_OPTIONS)
            return
        fills_at = None if fills is None else fills.data_ptr()
        arguments = to, at, fills_at, bits, numbers, parts, group, is_wide
        driver, device = _DRIVERS.active, self._device
        if self._direct is None or driver.get_current_device() != device or _has_hooks():
            with _made_current(device):
                self._compiled[grid](*arguments)
            return
        run, function, metadata = self._direct
        run(
            *grid,
            driver.get_current_stream(device),
            function,
            metadata,
            None,
            None,
            None,
            *arguments,
        )


def _compile(kernel: Any, plan: Plan, types: tuple[str, ...], device: int) -> tuple[Any, Any]:
    if not isinstance(kernel, triton.JITFunction) or not hasattr(kernel, "warmup"):
        return None, None  # Triton's interpreter, for example, compiles nothing
    odd = 2**40 + 1  # Triton does not specialise on this 64-bit number, nor on 3 for 32 bits
    pointers = _three([SimpleNamespace(dtype=_dtype(name), data_ptr=lambda: 1) for name in types])
    index = odd if plan.variant[2] else 3
    numbers = tuple(
        [(*_replaced(part[:-1], index), _replaced(part[-1], 3)) for part in plan.numbers]
    )
    with _made_current(device):
        compiled = kernel.warmup(*pointers, odd, numbers, *plan.variant, grid=plan.grid, **_OPTIONS)
        if not hasattr(compiled, "__getitem__"):
            return None, None
        try:
            _has_hooks()
            # Reading `run` loads the kernel onto the device, so it must come first.
            direct = compiled.run, compiled.function, compiled.packed_metadata
        except AttributeError:
            return compiled, None
    return compiled, direct if _KNOWS_LAUNCHER else None


def _has_hooks() -> bool:
    """Whether a profiler has set a launch hook. Each is a chain of calls, a function or `None`."""
    before, after = _HOOKS.launch_enter_hook, _HOOKS.launch_exit_hook
    return bool(getattr(before, "calls", before) or getattr(after, "calls", after))


def _made_current(device: int) -> Any:
    """Make `device` current, since Triton compiles and loads kernels for the current device."""
    return torch.cuda.device(device if _DRIVERS.active.get_current_device() != device else -1)


def _dtype(name: str) -> Any:
    return getattr(triton.language, name)


def _three(pointers: list[Any]) -> list[Any]:
    return [*pointers, None][:3]


def _replaced(numbers: Any, by: int) -> Any:
    return tuple([_replaced(one, by) for one in numbers]) if isinstance(numbers, tuple) else by
