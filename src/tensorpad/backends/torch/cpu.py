"""CPU tensors, on the native kernels."""

from functools import partial

import torch
from torch import Tensor

import tensorpad._native as _native
from tensorpad.backends.numpy.kernel import kernel_maps, run_kernel
from tensorpad.backends.torch.memory import as_array, as_words, dense_of, fill_bytes, resolved
from tensorpad.core.fills import Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense


def pad(tensor: Tensor, geometry: Geometry, fill: Fill, out: Tensor | None = None) -> Tensor:
    tensor, threads = resolved(tensor), torch.get_num_threads()
    if fill.is_uniform:
        result = _native.try_pad_tensor(
            tensor,
            geometry.widths,
            geometry.modes,
            None,
            fill.values[0],
            geometry.interior,
            geometry.crop_first,
            out,
            threads,
        )
        if result is not None:
            return result
    maps, shape = kernel_maps(geometry, tuple(tensor.shape), tensor.itemsize)
    array, words = as_array(tensor), fill.map(partial(fill_bytes, tensor.dtype))
    in_place = out is not None
    if out is None:
        made = _native.empty_tensor(as_words(tensor), shape, dense_of(tensor).order)
        out = made.view(tensor.dtype).detach()
    run_kernel(array, as_array(out), geometry, maps, words, in_place, threads)
    return out


def gradient(upstream: Tensor, geometry: Geometry, source: Dense) -> Tensor:
    return _native.sum_gradient(
        resolved(upstream),
        *source,
        geometry.widths,
        geometry.modes,
        geometry.interior,
        geometry.crop_first,
        torch.get_num_threads(),
    )
