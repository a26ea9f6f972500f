"""CPU tensors, on the native kernels."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from tensorpad import _native
from tensorpad.backends.numpy import kernel_fills, kernel_maps
from tensorpad.backends.torch.fills import as_words, stored_fill
from tensorpad.backends.torch.layout import Layout, layout_of, output_layout, resolved
from tensorpad.core.fills import SideValues
from tensorpad.core.spec import PadSpec


def pad(tensor: Tensor, spec: PadSpec, fill: Any, out: Tensor | None = None) -> Tensor:
    tensor, threads = resolved(tensor), torch.get_num_threads()
    if tensor.ndim == len(spec.widths):
        result = _native.try_pad_tensor(
            tensor,
            spec.widths,
            spec.modes,
            None,
            fill,
            spec.interior,
            spec.crop_first,
            out,
            threads,
        )
        if result is not None:
            return result
    maps = kernel_maps(spec, tensor.shape)
    array = _as_array(tensor)
    fills = kernel_fills(array, spec, _array_fill(fill, tensor, spec), keep_empty=out is not None)
    if out is None:
        layout = output_layout(layout_of(tensor.shape, tensor.stride()), maps, tensor.itemsize)
        out = _native.empty_tensor(as_words(tensor), *layout).view(tensor.dtype).detach()
    _native.pad_into(array, _as_array(out), maps, fills, threads)
    return out


def gradient(upstream: Tensor, spec: PadSpec, layout: Layout) -> Tensor:
    return _native.sum_gradient(
        resolved(upstream),
        *layout,
        spec.widths,
        spec.modes,
        spec.interior,
        spec.crop_first,
        torch.get_num_threads(),
    )


def _as_array(tensor: Tensor) -> NDArray[Any]:
    # `Tensor.numpy` would leave the tensor unresizable for good.
    return _native.tensor_as_array(as_words(tensor))


def _array_fill(fill: Any, tensor: Tensor, spec: PadSpec) -> Any:
    def convert(value: Any) -> NDArray[Any] | None:
        return None if value is None else _as_array(stored_fill(value, tensor))

    if not spec.uses_fill:
        return None
    if not isinstance(fill, SideValues):
        return convert(fill)
    used = [axis for axis in spec.extended_axes if spec.modes[axis] == "constant"]
    pairs = [pair if axis in used else (None, None) for axis, pair in enumerate(fill.pairs)]
    return SideValues(tuple((convert(before), convert(after)) for before, after in pairs))
