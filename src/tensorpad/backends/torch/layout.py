"""The order of a tensor's axes in memory, and new tensors that keep it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from tensorpad.backends.namespace import check_size
from tensorpad.core.runs import AxisMap


class Layout(NamedTuple):
    """A dense tensor's shape, and its axes from the outermost in memory to the innermost."""

    shape: tuple[int, ...]
    order: tuple[int, ...]

    def strides(self) -> list[int]:
        strides, step = [0] * len(self.shape), 1
        for axis in reversed(self.order):
            strides[axis] = step
            step *= max(self.shape[axis], 1)
        return strides

    def batched(self, size: int) -> "Layout":
        """Return the layout of `size` such tensors, one after another."""
        return Layout((size, *self.shape), (0, *(axis + 1 for axis in self.order)))


def memory_order(tensor: Tensor) -> tuple[int, ...]:
    """Return the axes by descending stride. native/python/tensor_view.cpp has the same rule."""
    return _order(tensor.shape, tensor.stride())


@functools.lru_cache(maxsize=1024)
def layout_of(shape: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
    """Return the layout of a dense copy of a tensor whose sizes are plain numbers."""
    return Layout(tuple(shape), _order(shape, strides))


def output_layout(source: Layout, maps: Sequence[AxisMap], itemsize: int) -> Layout:
    shape = tuple(axis_map.length for axis_map in maps)
    check_size(shape, itemsize)
    return Layout(shape, source.order)


def _order(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    rank = len(shape)
    # A broadcast axis says nothing about the order, and stays where it is.
    places = [axis for axis in range(rank) if strides[axis] != 0]
    ranked: list[int] = []
    for axis in places:  # by hand, because `torch.compile` cannot sort by symbolic keys
        at = len(ranked)
        while at and _lies_outside(axis, ranked[at - 1], shape, strides):
            at -= 1
        ranked.insert(at, axis)
    if ranked == places:
        return tuple(range(rank))
    order = tuple(ranked[places.index(axis)] if axis in places else axis for axis in range(rank))
    channels_last = rank in (4, 5) and order == (0, *range(2, rank), 1)
    # The stride of an axis of length 1 is arbitrary. PyTorch reads only channels-last from it.
    return tuple(range(rank)) if not channels_last and _is_contiguous(shape, strides) else order


def _is_contiguous(shape: Sequence[int], strides: Sequence[int]) -> bool:
    dense = Layout(tuple(shape), tuple(range(len(shape)))).strides()
    return any(size == 0 for size in shape) or all(
        size == 1 or stride == wanted
        for size, stride, wanted in zip(shape, strides, dense, strict=True)
    )


def _lies_outside(axis: int, other: int, shape: Sequence[int], strides: Sequence[int]) -> bool:
    if strides[axis] == strides[other]:
        return shape[axis] > 1 >= shape[other]
    return strides[axis] > strides[other]


def allocate(like: Tensor, layout: Layout) -> Tensor:
    """Return an unwritten tensor with the dtype and device of `like`."""
    return like.new_empty_strided(layout.shape, layout.strides())


def arranged(tensor: Tensor, order: Sequence[int]) -> Tensor:
    """Return `tensor`, dense in `order`. It is copied only if it is not already."""
    if list(order) == sorted(order):
        return tensor.contiguous()
    inverse = [order.index(axis) for axis in range(len(order))]
    return tensor.permute(list(order)).contiguous().permute(inverse)


def resolved(tensor: Tensor) -> Tensor:
    """Return a tensor whose memory holds its values, which that of a lazy view does not."""
    if tensor._is_zerotensor():
        return tensor.new_empty(()).zero_().expand(tensor.shape)
    return tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor
