"""The way past `tp.pad`'s parsing, which takes many times as long as a small pad."""

from typing import Any

from torch import Tensor, get_num_threads, is_grad_enabled
from torch.autograd import forward_ad

from tensorpad._native import try_pad_tensor
from tensorpad.backends import torch as backend
from tensorpad.backends.memo import remembered
from tensorpad.backends.torch.autograd import record
from tensorpad.backends.torch.routes import PLAIN_TYPES, is_recording, is_transformed
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec


def try_pad(
    tensor: Tensor,
    pad_width: Any,
    mode: Any,
    axes: Any,
    fill: Any,
    interior: Any,
    crop_first: Any,
    out: Any,
    numpy_keywords: dict[str, Any] | None = None,
) -> Tensor | None:
    """`tp.pad` for an ordinary tensor and plain arguments, in eager mode; otherwise `None`."""
    if type(tensor) not in PLAIN_TYPES or is_recording():
        return None
    if numpy_keywords:
        if len(numpy_keywords) > 1 or fill is not None or type(mode) is not str:
            return None
        fill = numpy_keywords.get("constant_values")
        if mode != "constant" or not isinstance(fill, (int, float)):
            return None
    result = None
    if (
        out is None
        and tensor.is_cpu
        and not (tensor.is_neg() or tensor.is_conj() or is_transformed())
        and forward_ad._current_level < 0
    ):
        result = try_pad_tensor(
            tensor, pad_width, mode, axes, fill, interior, crop_first, None, get_num_threads()
        )
    if result is None:
        backend.as_array(tensor)
    elif not (tensor.requires_grad and is_grad_enabled()):
        return result

    try:
        spec = _spec(tensor.ndim, pad_width, mode, axes, interior, crop_first)
    except PadError:  # a mode that computes, or a fault that `tp.pad` will name
        return None
    if result is None:
        return backend.pad(tensor, spec, fill, out)
    return record(tensor, (result, spec))


@remembered
def _spec(rank: int, widths: Any, mode: Any, axes: Any, interior: Any, crop_first: Any) -> PadSpec:
    return PadSpec(widths, mode, interior=interior, crop_first=crop_first, axes=axes, rank=rank)
