"""Every private name of PyTorch that tensorpad uses.

Most of them tell whether a tracer, a transform or a dispatch mode needs to see the operators. If a
release lacks one, we assume that the answer is always yes. Every pad then uses PyTorch's own
operators, which is slower but always correct.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

MISSING: list[str] = []
_UNNAMED = nullcontext()
FORWARD_METHODS = ("forward", "_conv_forward")  # a subclass may override these


def _find(name: str, fallback: Any = None) -> Any:
    try:
        return attrgetter(name)(torch)
    except AttributeError:
        MISSING.append(name)
        return fallback


def _never(*arguments: Any) -> bool:
    return False


_dispatch_modes = _find("_C._len_torch_dispatch_stack")
_export_modes = _find("_ops._len_torch_dispatch_stack_pre_dispatch")
_has_function_mode = _find("_C._is_torch_function_mode_enabled")
_is_jit_tracing = _find("_C._is_tracing") or _find("jit.is_tracing")
_has_storage = _find("_C._has_storage", _never)
_is_functional = _find("_is_functional_tensor")
_transforms = _find("_C._functorch.get_interpreter_stack")
_FUNCTIONALIZE = _find("_C._functorch.TransformType.Functionalize")
_make_quantized = _find("_make_per_tensor_quantized_tensor")
_assert_async = _find("_assert_async")
_new_shared = _find("UntypedStorage._new_shared")
_find("autograd.forward_ad._current_level")
_find("autograd.profiler._is_profiler_enabled")
_find("Tensor.__dlpack_c_exchange_api__")  # through which the CPU kernel reads tensors

TracerWarning: type[Warning] = _find("jit.TracerWarning", Warning)
# Whether a transform of `torch.func` is active.
is_transformed: Callable[[], bool] = _find("_C._are_functorch_transforms_active", _never)
# Whether a tensor is all zeros and has no memory, as some gradients are.
is_zero_tensor: Callable[[Tensor], bool] = _find("Tensor._is_zerotensor", _never)
# Whether a tensor comes from `jacobian(vectorize=True)`, and so lacks most views.
is_legacy_batch: Callable[[Tensor], bool] = _find(
    "_C._functorch.is_legacy_batchedtensor", lambda tensor: True
)


def is_recording() -> bool:
    """Whether a compiler, a tracer or a dispatch mode may need to see each operator."""
    return bool(
        is_dynamo_compiling()
        or MISSING
        or _dispatch_modes()
        or _is_jit_tracing()
        # `torch.export` keeps its modes on a separate, pre-dispatch stack.
        or (_has_function_mode() and _export_modes())
    )


def is_watched() -> bool:
    """Whether a tracer, a dispatch mode, a `torch.func` transform or forward mode may be active."""
    return is_recording() or is_transformed() or forward_ad._current_level >= 0


def is_profiling() -> bool:
    return not MISSING and profiler._is_profiler_enabled


def profiled(job: str) -> AbstractContextManager[object]:
    """Name a span for `torch.profiler`, which cannot see our kernels."""
    if is_recording() or not is_profiling():
        return _UNNAMED
    return profiler.record_function(f"tensorpad::{job}")


def is_jit_tracing() -> bool:
    return not is_dynamo_compiling() and _is_jit_tracing()


def is_forward_mode() -> bool:
    """Whether tensors may have tangents."""
    return getattr(forward_ad, "_current_level", 0) >= 0


def is_functionalizing() -> bool:
    return any(transform.key() == _FUNCTIONALIZE for transform in _transforms())


def has_own_memory(tensor: Tensor) -> bool:
    """Whether `tensor` has real storage, unlike the wrappers that `torch.func` makes."""
    return not MISSING and _has_storage(tensor) and not _is_functional(tensor)


def base_of(tensor: Tensor) -> Tensor:
    """Return the tensor that `tensor` is a view of, or else `tensor`."""
    base: Tensor | None = getattr(tensor, "_base", None)
    return tensor if base is None else base


def quantized_from(integers: Tensor, like: Tensor) -> Tensor:
    """Return a quantized tensor that stores `integers`, with the scale and zero point of `like`."""
    scale, zero_point = like.q_scale(), like.q_zero_point()
    if _make_quantized is not None:
        quantized: Tensor = _make_quantized(integers, scale, zero_point)
        return quantized
    real = (integers.double() - zero_point) * scale
    return torch.quantize_per_tensor(real.float(), scale, zero_point, like.dtype)


def assert_nonnegative(size: int, message: str) -> None:
    """Assert at run time that a symbolic size is not negative, without constraining the symbol."""
    if _assert_async is not None:
        _assert_async(torch.full((), size, dtype=torch.int64, device="cpu") >= 0, message)
    elif size < 0:  # fall back to a guard, which does constrain the symbol
        raise RuntimeError(message)


def assert_true(condition: Tensor, message: str) -> bool:
    """Assert `condition` when the graph runs. Return false if this PyTorch release cannot."""
    if _assert_async is not None:
        _assert_async(condition, message)
    return _assert_async is not None


def shared_tensor(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor | None:
    """Return an uninitialized tensor in shared memory, as `default_collate` does in a worker."""
    size = math.prod(shape) * dtype.itemsize
    if _new_shared is None or not size:
        return None
    return torch.empty(0, dtype=dtype, device="cpu").set_(_new_shared(size)).resize_(shape)


def version_of(tensor: Tensor) -> object:
    """Return a value that changes whenever `tensor` is written to."""
    return getattr(tensor, "_version", object())


def saving_hook() -> object:
    """Return a value that identifies the current pack hook for autograd's saved tensors."""
    try:
        hooks = attrgetter("_C._autograd._top_saved_tensors_default_hooks")(torch)(True)
    except (AttributeError, TypeError):
        return object()
    return hooks and hooks[0]


def border_widths(conv: Any) -> list[int]:
    """Return the widths by which a convolution pads, as `torch.nn.functional.pad` takes them."""
    # Users may assign to either attribute after construction. PyTorch reads `padding` only in zeros
    # mode, and `_reversed_padding_repeated_twice` only in the other modes, so we do the same.
    if conv.padding_mode != "zeros" and hasattr(conv, "_reversed_padding_repeated_twice"):
        return list(conv._reversed_padding_repeated_twice)
    count = len(conv.kernel_size)
    if conv.padding == "same":
        dilation = per_axis(conv.dilation, count)
        spans = [step * (taps - 1) for step, taps in zip(dilation, conv.kernel_size, strict=True)]
    else:
        spans = [2 * w for w in per_axis(0 if conv.padding == "valid" else conv.padding, count)]
    return [width for span in spans[::-1] for width in (span // 2, span - span // 2)]


def set_padding_mode(module: Any, padding_mode: Any) -> None:
    """Change the mode of a convolution or a converted pad, and keep its widths."""
    if hasattr(module, "kernel_size"):
        module._reversed_padding_repeated_twice = border_widths(module)
    module.padding_mode = padding_mode


def per_axis(steps: Any, count: int) -> tuple[int, ...]:
    """Return a `stride`, `dilation` or `padding` per axis. Users may have set it to one number."""
    each: tuple[int, ...] = (steps,) if isinstance(steps, int) else tuple(steps)
    return each * count if len(each) == 1 else each
