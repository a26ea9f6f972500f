"""Dask arrays: one task per output chunk, which reads one input chunk or none."""

import itertools
import math
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef

from tensorpad.backends import backend_for
from tensorpad.backends.dask_plan import Piece, plan_axis, repeated_pieces, untouched_pieces
from tensorpad.backends.generic import as_array
from tensorpad.backends.generic_fill import fill_like
from tensorpad.backends.namespace import check_out, known_shape
from tensorpad.backends.numpy_fill import exact_fill
from tensorpad.core.errors import PadError
from tensorpad.core.fills import SideValues, check_fill_shape
from tensorpad.core.spec import PadSpec

__all__ = ["as_array", "pad"]

_MOST_CHUNKS = 10**8


def pad(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    maps = spec.axis_maps(known_shape(array))
    shape = tuple(axis_map.length for axis_map in maps)
    if out is not None:
        check_out(out, array, shape)
    padded = spec.padded_axes
    if not padded:
        return array.copy()
    check_chunk_count(array, shape)
    plans = [
        plan_axis(maps[axis], chunks) if axis in padded else untouched_pieces(chunks)
        for axis, chunks in enumerate(array.chunks)
    ]
    return _assemble(array, plans, _Fills(array, spec, fill), maps)


def check_chunk_count(array: Any, shape: tuple[int, ...]) -> None:
    """Refuse a result whose graph would fill the memory before anything is computed."""
    longest = [max(chunks) or length for chunks, length in zip(array.chunks, shape, strict=True)]
    count = math.prod(-(-n // most) for n, most in zip(shape, longest, strict=True) if n)
    if count > _MOST_CHUNKS:
        raise PadError(
            f"a result of shape {shape} needs {count:,} chunks of {tuple(longest)}, and the limit "
            f"is {_MOST_CHUNKS:,}; rechunk the array first"
        )


def repeat(array: Any, axis: int, width: int, longest: int) -> Any:
    """Repeat the one element on `axis`, in chunks up to `longest`. Broadcasting drops masks."""
    plans = [untouched_pieces(chunks) for chunks in array.chunks]
    plans[axis] = repeated_pieces(0, 0, width, longest)
    no_fills = _Fills(array, PadSpec(0, rank=array.ndim), None)
    return _assemble(array, plans, no_fills, (axis, width, longest))


def _assemble(array: Any, plans: list[list[Piece]], fills: "_Fills", identity: object) -> Any:
    name = "pad-" + tokenize(array, identity, fills.values)
    untouched = [[piece.is_untouched for piece in plan] for plan in plans]

    tasks: dict[Any, Any] = {}
    for index in itertools.product(*(range(len(plan)) for plan in plans)):
        pieces = tuple(plan[i] for plan, i in zip(plans, index, strict=True))
        key: Any = (name, *index)
        source: Any = (array.name, *(piece.block for piece in pieces))
        if all(flags[i] for flags, i in zip(untouched, index, strict=True)):
            tasks[key] = Alias(key, source)
        elif None in source and fills.is_plain:
            fill = fills.for_chunk(pieces)[0]
            value = np.zeros((), array.dtype) if fill is None else fill
            tasks[key] = Task(key, np.broadcast_to, value, tuple(piece.length for piece in pieces))
        else:
            chunk = array._meta if None in source else TaskRef(source)
            tasks[key] = Task(key, _pad_chunk, chunk, pieces, *fills.for_chunk(pieces))
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[array, *fills.lazy()])
    chunks = tuple(tuple(piece.length for piece in plan) for plan in plans)
    return da.Array(graph, name, chunks, meta=array._meta)


class _Fills:
    """The checked fills of a pad. One that varies is cut to the chunks of the array."""

    def __init__(self, array: Any, spec: PadSpec, fill: Any) -> None:
        self.starts = [[0, *itertools.accumulate(chunks)] for chunks in array.chunks]
        self.per_side = isinstance(fill, SideValues)
        # Whether a chunk of pure fill is one broadcast array, which takes no memory.
        has_empty = any(spec.modes[axis] == "empty" for axis in spec.extended_axes)
        one_value = not (self.per_side or (has_empty and spec.uses_fill))
        self.is_plain = one_value and type(array._meta) is np.ndarray
        if self.per_side:
            used = [axis for axis in spec.extended_axes if spec.modes[axis] == "constant"]
            self.values = [
                _checked(value if axis in used else None, array, spec)
                for axis, pair in enumerate(fill.pairs)
                for value in pair
            ]
        else:
            self.values = [_checked(fill if spec.uses_fill else None, array, spec)]

    def lazy(self) -> list[Any]:
        return [value for value in self.values if isinstance(value, da.Array)]

    def for_chunk(self, pieces: tuple[Piece, ...]) -> list[Any]:
        """Return one output chunk's fill, or one for each axis."""
        if not any(piece.has_fill for piece in pieces):
            return [None]
        if not self.per_side:
            return [self._cut(self.values[0], pieces)]
        return [self._cut(self.values[2 * a + p.side], pieces) for a, p in enumerate(pieces)]

    def _cut(self, fill: Any, pieces: tuple[Piece, ...]) -> Any:
        if fill is None or not (fill.ndim or isinstance(fill, da.Array)):
            return fill
        blocks = [p.block or 0 if n != 1 else 0 for p, n in zip(pieces, fill.shape, strict=False)]
        if isinstance(fill, da.Array):
            return TaskRef((fill.name, *blocks))
        window = [
            slice(starts[block], starts[block + 1]) if length != 1 else slice(None)
            for starts, block, length in zip(self.starts, blocks, fill.shape, strict=True)
        ]
        return fill[tuple(window)]


def _checked(fill: Any, array: Any, spec: PadSpec) -> Any:
    """Return `fill` as None, or as an array of rank 0 or of the full rank."""
    if fill is None:
        return None
    lazy = any(isinstance(entry, da.Array) for entry in _leaves(fill))
    if lazy:
        value = fill_like(fill, array)
    elif isinstance(fill, np.ma.MaskedArray) and isinstance(array._meta, np.ma.MaskedArray):
        value = np.ma.array(exact_fill(fill.filled(0), array.dtype), mask=fill.mask, copy=True)
    else:
        value = exact_fill(fill, array.dtype).copy()  # the caller may change theirs meanwhile
    check_fill_shape(value.shape, array.shape, spec.padded_axes)
    if not value.ndim:
        return value
    value = value[(None,) * (array.ndim - value.ndim)]
    if not lazy:
        return value
    sizes = zip(value.shape, array.chunks, strict=True)
    return value.rechunk(tuple((1,) if size == 1 else chunks for size, chunks in sizes))


def _leaves(fill: Any) -> list[Any]:
    if isinstance(fill, (tuple, list)):
        return [leaf for entry in fill for leaf in _leaves(entry)]
    return [fill]


def _pad_chunk(chunk: Any, pieces: tuple[Piece, ...], *fills: Any) -> Any:
    """Make one output chunk with its own library's back end. One of pure fill gets a template."""
    if any(piece.block is None for piece in pieces):
        chunk = np.empty_like(chunk, shape=[piece.elements for piece in pieces])  # of size 0
    else:
        chunk = chunk[tuple(piece.window for piece in pieces)]
    spec = PadSpec(
        [piece.widths for piece in pieces],
        [piece.mode for piece in pieces],
        interior=[piece.interior for piece in pieces],
    )
    fill = fills[0] if len(fills) == 1 else SideValues(tuple((value, value) for value in fills))
    return backend_for(chunk).pad(chunk, spec, fill, None)
