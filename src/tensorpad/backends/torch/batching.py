"""Batches of CPU tensors: one native call, and one node of the autograd graph."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import Function
from torch.autograd.graph import increment_version
from torch.utils.data import get_worker_info

from tensorpad._native import try_pack, try_pad_tensors
from tensorpad.backends.batching import narrow
from tensorpad.backends.stacking import results
from tensorpad.backends.torch import autograd
from tensorpad.backends.torch.memory import as_array, fill_bytes
from tensorpad.backends.torch.private import is_watched, shared_tensor
from tensorpad.backends.torch.routes import PLAIN_TYPES
from tensorpad.core.batch_plan import BatchPlan, BatchRequest
from tensorpad.core.fills import leaves
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import Dense

# Each tensor in shared memory holds a file descriptor, and a dataset may make many small batches as
# temporaries. So a batch below this size goes into shared memory only if a collator made it.
_LEAST_SHARED_BYTES = 2**20
_requires_grad = attrgetter("requires_grad")


def try_batch(backend: Any, items: list[Tensor], request: BatchRequest, offsets: Any) -> Any:
    first, fill = items[0], request.fill
    if not are_plain(items) or callable(request.mode):
        return None
    if request.dtype is not None and request.dtype != backend.dtype(first):
        return None
    if type(fill) not in (int, float) and any(map(autograd.is_differentiated, leaves(fill))):
        return None
    plan = request.plan(first.ndim)
    is_followed = torch.is_grad_enabled() and any(map(_requires_grad, items))
    if is_followed and (request.out is not None or (offsets is not None and _repeats(plan))):
        return None
    value = None if fill is None else fill_bytes(first.dtype, backend.as_fill(fill, first))
    boolean = first.new_empty(0, dtype=torch.bool) if plan.has_mask else None
    allocate = None
    if request.out is not None or (not is_followed and get_worker_info() is not None):
        allocate = partial(_allocate, backend, first, request)
    native = plan._replace(has_widths=True) if is_followed else plan
    found = try_pad_tensors(
        items, offsets, native, value, allocate, torch.get_num_threads(), boolean
    )
    if found is None:
        return None
    batch, mask, widths = found
    if request.out is not None:
        if batch is not request.out:
            return backend.written(results(backend, plan, *found), items, request)
        increment_version(batch)  # so that autograd notices the write, if it has saved `out`
    elif is_followed:
        function = _Batch if offsets is None else _Unpack
        batch = function.apply([batch], plan.modes, widths, *items)
    return results(backend, plan, batch, mask, widths)


def _repeats(plan: BatchPlan) -> bool:
    """Whether the batch may drop an input value, or hold it more than once."""
    return plan.crop or set(plan.modes) != {"constant"}


def _allocate(
    backend: Any, like: Tensor, request: BatchRequest, shape: tuple[int, ...], is_mask: bool
) -> Tensor | None:
    out = request.out
    if out is None:
        dtype = torch.bool if is_mask else like.dtype
        is_large = math.prod(shape) * dtype.itemsize >= _LEAST_SHARED_BYTES
        return shared_tensor(shape, dtype) if is_large or request.is_collated else None
    if is_mask:
        return None
    backend.check_batch_out(out, like.detach(), shape, request)
    return out if are_plain([out]) else None


def are_plain(items: list[Any]) -> bool:
    """Whether the C++ kernel can read these tensors directly.

    They must be ordinary CPU tensors. No tracer, `torch.func` transform or forward mode may be
    active.
    """
    if is_watched() or not set(map(type, items)).issubset(PLAIN_TYPES):
        return False
    first = items[0]
    if not first.is_cpu or first.is_quantized or any(map(Tensor.is_neg, items)):
        return False
    return not (first.is_complex() and any(map(Tensor.is_conj, items)))


def pack(batch: Tensor, mask: Tensor) -> tuple[Tensor, Tensor] | None:
    """Return the result of `tp.pack` for a boolean mask, or `None` if the kernel cannot do it."""
    if not are_plain([batch]) or not are_plain([mask]):
        return None
    found = try_pack(batch, as_array(mask.contiguous()), torch.get_num_threads())
    if found is None:
        return None
    values, offsets = found
    if batch.requires_grad and torch.is_grad_enabled():
        values = _record_pack([values], batch, mask)
    return values, torch.tensor(narrow(offsets), device="cpu")


def views(batch: Tensor, widths: NDArray[np.int64]) -> list[Tensor] | None:
    """Return the unpadded items as views, made by a single split.

    The result is `None` unless the batch is contiguous and only its items' first axis is padded.
    """
    if batch.ndim < 2 or not batch.is_contiguous() or widths[:, 1:].any():
        return None
    before, after = widths[:, 0].T
    sizes = np.empty(2 * len(widths) + 1, np.int64)
    sizes[1::2] = batch.shape[1] - before - after
    sizes[::2] = np.append(before, 0) + np.append(0, after)
    return list(batch.flatten(0, 1).split_with_sizes(sizes.tolist())[1::2])


class _Written(Function):
    """Adds a result that a kernel has already written to the autograd graph."""

    @staticmethod
    def forward(ctx: Any, written: list[Tensor], modes: Any, widths: Any, *items: Tensor) -> Tensor:
        ctx.modes, ctx.widths = modes, widths.copy()
        return written[0]


class _Batch(_Written):
    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        shapes = np.array(upstream.shape[1:], np.int64) - ctx.widths.sum(axis=2)
        only_fills = set(ctx.modes) <= {"constant"} and ctx.widths.min(initial=0) >= 0
        gradients: list[Tensor | None] = [None] * 3
        for row, shape, widths, is_needed in zip(
            upstream.unbind(),
            shapes.tolist(),
            ctx.widths.tolist(),
            ctx.needs_input_grad[3:],
            strict=True,
        ):
            if not is_needed:
                gradients.append(None)
            elif only_fills:
                gradients.append(row[_window(widths, shape)])
            else:
                geometry = Geometry(tuple(map(tuple, widths)), ctx.modes)
                source = Dense(tuple(shape), tuple(range(len(shape))))
                gradients.append(autograd.gradient(row, geometry, source))
        return tuple(gradients)


def _window(widths: Any, shape: Any) -> tuple[slice, ...]:
    return tuple([slice(pair[0], pair[0] + n) for pair, n in zip(widths, shape, strict=True)])


class _Unpack(_Written):
    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        length, (before, after) = upstream.shape[1], ctx.widths[:, 0].T
        places = np.arange(length)
        mask = torch.from_numpy((places >= before[:, None]) & (places < length - after[:, None]))
        tail = np.array(upstream.shape[2:], np.int64) - ctx.widths[0, 1:].sum(axis=1)
        rows = upstream[_window([(0, 0)] * 2 + ctx.widths[0, 1:].tolist(), [*mask.shape, *tail])]
        found = pack(rows, mask)
        return None, None, None, rows[mask] if found is None else found[0]


class _Pack(Function):
    @staticmethod
    def forward(ctx: Any, written: list[Tensor], batch: Tensor, mask: Tensor) -> Tensor:
        ctx.save_for_backward(mask.clone())  # a copy, since an inference tensor cannot be saved
        ctx.shape = batch.shape
        return written[0]

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, upstream.new_zeros(ctx.shape).index_put(ctx.saved_tensors, upstream), None


_record_pack: Callable[..., Tensor] = _Pack.apply
