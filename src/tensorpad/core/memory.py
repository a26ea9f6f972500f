"""Memory layout: the order of an array's axes, its size in bytes, and overlaps."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError

MOST_AXES = 64
_MOST_BYTES = 2**62


class Dense(NamedTuple):
    """The layout of an array without gaps. `order` lists the axes by descending stride."""

    shape: tuple[int, ...]
    order: tuple[int, ...]

    def strides(self) -> list[int]:
        """Return the strides, in elements."""
        strides, step = [0] * len(self.shape), 1
        for axis in reversed(self.order):
            strides[axis] = step
            step *= max(self.shape[axis], 1)
        return strides

    def batched(self, size: int) -> "Dense":
        """Return the layout of `size` such arrays, stacked along a new first axis."""
        return Dense((size, *self.shape), (0, *(axis + 1 for axis in self.order)))


@cached
def dense_like(shape: tuple[int, ...], strides: tuple[int, ...]) -> Dense:
    """Return the layout that a dense copy of an array gets. The lengths must not be symbols."""
    return Dense(tuple(shape), memory_order(shape, strides))


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """Return the axes by descending stride. The strides count elements, and are not negative.

    native/python/tensor_view.cpp has the same rule.
    """
    rank = len(shape)
    # A broadcast axis says nothing about the order, and stays where it is.
    places = [axis for axis in range(rank) if strides[axis] != 0]
    ranked: list[int] = []
    for axis in places:  # an insertion sort: torch.compile cannot sort by symbolic keys
        at = len(ranked)
        while at and _lies_outside(axis, ranked[at - 1], shape, strides):
            at -= 1
        ranked.insert(at, axis)
    if ranked == places:
        return tuple(range(rank))
    order = tuple(ranked[places.index(axis)] if axis in places else axis for axis in range(rank))
    channels_last = rank in (4, 5) and order == (0, *range(2, rank), 1)
    # An axis of length 1 has an arbitrary stride, so a contiguous array can appear to have any
    # order. Report C order for it, unless its strides say channels-last.
    return tuple(range(rank)) if not channels_last and _is_contiguous(shape, strides) else order


def _is_contiguous(shape: Sequence[int], strides: Sequence[int]) -> bool:
    dense = Dense(tuple(shape), tuple(range(len(shape)))).strides()
    return any(size == 0 for size in shape) or all(
        size == 1 or stride == wanted
        for size, stride, wanted in zip(shape, strides, dense, strict=True)
    )


def _lies_outside(axis: int, other: int, shape: Sequence[int], strides: Sequence[int]) -> bool:
    if strides[axis] == strides[other]:
        return shape[axis] > 1 >= shape[other]
    return strides[axis] > strides[other]


def inverse(order: Sequence[int]) -> list[int]:
    """Return the permutation that undoes `order`."""
    return [order.index(axis) for axis in range(len(order))]


def check_size(shape: Sequence[int], itemsize: int) -> None:
    """Refuse a result of more than 2**62 bytes. Symbolic lengths are ignored."""
    if math.prod([n for n in shape if isinstance(n, int) and n]) * max(itemsize, 1) > _MOST_BYTES:
        raise PadError(
            f"the size of the result overflows: shape {tuple(shape)}, {itemsize} bytes an element"
        )


def addresses(
    start: int, shape: Sequence[int], byte_strides: Sequence[int], itemsize: int
) -> NDArray[Any]:
    """Return a NumPy array at the given address, for overlap checks only.

    It must never be read, because the address may be on a GPU.
    """
    interface = {
        "version": 3,
        "data": (start, True),
        "typestr": f"|V{itemsize}",
        "shape": tuple(shape),
        "strides": tuple(byte_strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def overlaps_itself(array: NDArray[Any]) -> bool:
    """Whether two elements share memory, as in a broadcast array or a sliding window."""
    return not array.flags.forc and _steps_overlap(array.itemsize, array.shape, array.strides)


@cached
def _steps_overlap(itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    # If two elements overlap, take the first axis on which their indices differ. Shifting both by
    # the same indices keeps the overlap, so one can be moved to index 0 on that axis. It is
    # therefore enough to compare index 0 with the rest, on each axis in turn.
    view = addresses(_MOST_BYTES, shape, strides, itemsize)
    while view.ndim:
        if np.shares_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False
