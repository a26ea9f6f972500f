"""The back end of `torch.Tensor`, which chooses the route."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, get_num_threads, is_grad_enabled
from torch.autograd.graph import increment_version

from tensorpad._native import tensor_as_array, try_pad_tensor
from tensorpad.backends.torch import autograd, batching, cpu, quantized, windows
from tensorpad.backends.torch.autograd import is_differentiated
from tensorpad.backends.torch.memory import are_apart, resolved
from tensorpad.backends.torch.operators import TorchOperators, is_tracing, without_autocast
from tensorpad.backends.torch.private import (
    base_of,
    is_jit_tracing,
    is_profiling,
    is_watched,
    profiled,
    quantized_from,
    shared_tensor,
)
from tensorpad.backends.torch.routes import PLAIN_TYPES, kernels_for, shortcut_for
from tensorpad.core.batch_plan import BatchRequest
from tensorpad.core.dtypes import IN_NUMPY
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import Fill, leaves, map_leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import addresses
from tensorpad.core.request import Request, Settings, parse_without_fill
from tensorpad.core.windows import Windows


class TorchBackend(TorchOperators):
    has_slow_calls = True

    def as_array(self, array: Any) -> Any:
        _check_layout(array, "the tensor")
        if type(array) in PLAIN_TYPES or not _has_metadata(array):
            return array
        if not torch.compiler.is_dynamo_compiling():
            warn(
                f"the metadata of a {type(array).__name__} may be wrong after padding, "
                "so the result is a plain tensor"
            )
        return array.as_subclass(Tensor)

    def try_pad(
        self,
        array: Any,
        pad_width: Any,
        mode: Any,
        axes: Any,
        fill: Any,
        interior: Any,
        crop_first: Any,
        out: Any,
        keywords: dict[str, Any],
    ) -> Any:
        if type(array) not in PLAIN_TYPES or is_watched() or is_profiling():
            return None
        if array.is_neg() or array.is_conj():
            return None
        if keywords:  # the shortcut takes only `constant_values`, and only as one number
            if len(keywords) > 1 or fill is not None or type(mode) is not str:
                return None
            fill = keywords.get("constant_values")
            if mode != "constant" or not isinstance(fill, (int, float)):
                return None
        result, call = None, (pad_width, mode, axes, interior, crop_first)
        if array.is_cpu and out is None:
            result = try_pad_tensor(
                array, pad_width, mode, axes, fill, interior, crop_first, None, get_num_threads()
            )
        if result is None and (shortcut := shortcut_for(array)) is not None:
            result = shortcut(array, call, fill, out)
        if result is None or not (array.requires_grad and is_grad_enabled()):
            return result
        request, _ = parse_without_fill(array.ndim, *call)
        return autograd.record(array, (result, request.geometry))

    def as_fill(self, fill: Any, like: Any) -> Any:
        if type(fill) in (int, float):
            return super().as_fill(fill, like)
        _check_local(fill, like, "fill")
        with without_autocast(like):
            return super().as_fill(map_leaves(_without_metadata, fill), like)

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        with profiled("pad"):
            if array.is_quantized:
                return quantized.pad(array, request, out)
            return super().pad(array, request, out)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        if out is None:
            return autograd.pad(array, geometry, fill)
        kernels = kernels_for(array, fill, out)
        if kernels is None:
            return super().move(array, geometry, fill, out)
        increment_version(out)  # so that autograd notices the write, if it has saved `out`
        return kernels.pad(array, geometry, fill, out)

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        if array.is_quantized:
            fill = quantized.integer_fill(array, plan.geometry, fill, out)
            return quantized_from(self.windows(array.int_repr(), starts, plan, fill), array)
        return super().windows(array, starts, plan, fill, out)

    def checked_starts(self, starts: Any, array: Any, count: int) -> Any:
        if isinstance(starts, Tensor):
            _check_layout(starts, "starts")
            _check_local(starts, array, "starts")
        return super().checked_starts(_without_metadata(starts), array, count)

    def at_hand(self, indices: Any) -> Any:
        is_at_hand = indices.is_cpu and kernels_for(indices) is not None
        return tensor_as_array(resolved(indices)) if is_at_hand else None

    def on_host(self, value: Any, name: str) -> Any:
        is_plain = type(value) is Tensor and value.dtype in (torch.int32, torch.int64)
        found = self.at_hand(value) if is_plain and value.layout is torch.strided else None
        return super().on_host(value, name) if found is None else found

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        with profiled("windows"):
            return windows.cut(array, starts, plan, fill, out)

    def grow(self, array: Any, geometry: Geometry, settings: Settings, room: Any) -> Any:
        with without_autocast(array):
            return super().grow(array, geometry, settings, room)

    def rewrite(self, array: Any, index: Any, function: Any, *rest: Any) -> None:
        function(array[index], *rest)

    def is_out_of_memory(self, error: Exception) -> bool:
        # A GPU's `torch.OutOfMemoryError` stays as it is, since training loops catch it.
        return type(error) is RuntimeError and "DefaultCPUAllocator" in str(error)

    def check_out(self, out: Any, array: Any, shape: tuple[int, ...], request: Request) -> None:
        self.check_out_type(out, array)
        if any(is_differentiated(value) for value in (array, out, *leaves(request.fill.values))):
            raise PadError("out= records no gradient, but an argument requires one; drop out=")
        super().check_out(out, array, shape, request)

    def check_out_type(self, out: Any, array: Any) -> None:
        super().check_out_type(out, array)
        _check_layout(out, "out")

    def check_writable(self, array: Any, name: str) -> None:
        """Raise if PyTorch would forbid writing to `array`, before anything has been written."""
        _check_layout(array, name)
        if torch.compiler.is_compiling():
            return
        if array.is_inference() and not torch.is_inference_mode_enabled():
            raise PadError(f"{name} was made in inference mode, and is read-only outside it")
        if array.requires_grad and is_grad_enabled() and base_of(array).is_leaf:
            raise PadError(
                "a leaf tensor that requires a gradient cannot be written in place; "
                "clone it, or use torch.no_grad()"
            )
        if not array.is_contiguous():
            super().check_writable(array, name)

    def overlap(self, one: Any, other: Any) -> bool:
        # The common case, and quick to check.
        if kernels_for(one, out=other) is not None and are_apart(one, other):
            return one is other
        return super().overlap(one, other)

    def addresses(self, array: Any) -> NDArray[Any] | None:
        if torch.compiler.is_compiling() or is_jit_tracing() or array.is_meta:
            return None
        try:
            start = array.data_ptr()
        except RuntimeError:  # a wrapper without storage; its own operators check for overlap
            return None
        strides = [stride * array.itemsize for stride in array.stride()]
        return addresses(start, array.shape, strides, array.itemsize) if start else None

    def write_border(
        self, array: Any, slices: tuple[slice, ...], geometry: Geometry, fill: Fill
    ) -> None:
        is_followed = any(is_differentiated(value) for value in (array, *fill.values))
        if is_followed or kernels_for(array, fill, array) is not cpu:
            super().write_border(array, slices, geometry, fill)
        else:
            self.move(self.unpad(array, slices), geometry, fill, array)

    def try_batch(self, items: list[Any], request: BatchRequest, offsets: Any = None) -> Any:
        try:
            with profiled("pad_batch"):
                return batching.try_batch(self, items, request, offsets)
        except PadError:
            # This route assumes the first item's rank and dtype, so the batch may still be valid.
            # Let a slower route decide.
            return None
        except RuntimeError as error:
            self.check_memory(error)
            raise

    def gathers(self, items: list[Any]) -> bool:
        if is_tracing() or batching.are_plain(items):
            return False
        return super().gathers(items) and not items[0].is_quantized

    def split(self, values: Any, offsets: list[int]) -> list[Any]:
        # One split, because each separate slice would get a gradient as large as all of `values`.
        return list(values.split_with_sizes([stop - start for start, stop in pairwise(offsets)]))

    def unpad_batch(self, batch: Any, widths: Any) -> list[Any]:
        return batching.views(batch, widths) or super().unpad_batch(batch, widths)

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        if not isinstance(mask, Tensor):
            mask = torch.tensor(np.ascontiguousarray(self.on_host(mask, "mask"), bool))
        mask = self.to_device(mask, batch).bool()
        try:
            with profiled("pack"):
                return batching.pack(batch, mask) or self.pack_unread(batch, mask)
        except RuntimeError as error:
            self.check_memory(error)
            raise

    def shared_array(self, dtype: Any, shape: tuple[int, ...], is_mask: bool) -> Any:
        """Return a NumPy view of a new tensor in shared memory, if PyTorch has the dtype."""
        if not is_mask and (dtype.name not in IN_NUMPY or not dtype.isnative):
            return None
        tensor = shared_tensor(shape, torch.bool if is_mask else getattr(torch, dtype.name))
        return None if tensor is None else tensor_as_array(tensor)

    def threads(self) -> int:
        return get_num_threads()

    def stack(self, items: list[Any]) -> Any:
        with without_autocast(items[0]):
            return torch.stack(items)


def _check_layout(tensor: Tensor, name: str) -> None:
    if tensor.is_nested:
        raise PadTypeError(f"{name} is nested; tp.pad_batch(tensor.unbind()) pads ragged items")
    if tensor.layout is not torch.strided:
        raise PadTypeError(f"{name} has layout {tensor.layout}; call to_dense() first")


def _check_local(value: Any, array: Any, name: str) -> None:
    is_distributed = isinstance(value, Tensor) and hasattr(type(value), "full_tensor")
    if is_distributed and not hasattr(array, "full_tensor"):
        raise PadTypeError(f"{name} is a DTensor, but the array is not; call full_tensor() first")


def _without_metadata(value: Any) -> Any:
    is_subclass = isinstance(value, Tensor) and type(value) not in PLAIN_TYPES
    return value.as_subclass(Tensor) if is_subclass and _has_metadata(value) else value


def _has_metadata(tensor: Tensor) -> bool:
    """Whether this subclass copies its attributes to results, where a pad may make them wrong.

    A subclass with `__torch_dispatch__` sees every operator, so we trust it to update them.
    """
    own = [name for kind in type(tensor).__mro__ if kind not in _BASES for name in vars(kind)]
    if "__torch_function__" not in own or "__torch_dispatch__" in own:
        return False
    if isinstance(tensor, torch.nn.Parameter):
        return False
    # Dynamo cannot list an instance's attributes, so look for an `__init__` that could set some.
    return "__init__" in own if torch.compiler.is_dynamo_compiling() else bool(vars(tensor))


_BASES = torch.nn.Parameter.__mro__
