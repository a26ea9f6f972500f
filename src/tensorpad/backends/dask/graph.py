"""The task graph of a pad: one task per output chunk, which reads one input chunk or none."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef
from dask.utils import parse_bytes

from tensorpad.backends.dask.plan import (
    Piece,
    border_chunk,
    borders,
    plan_axis,
    repeated_pieces,
    repeats_often,
    untouched_pieces,
)
from tensorpad.backends.wrapper import inner
from tensorpad.core.errors import PadError
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.request import Request
from tensorpad.core.runs import AxisMap

_MOST_CHUNKS = 10**8


def pad(array: Any, geometry: Geometry, fill: Fill) -> Any:
    maps, padded = geometry.axis_maps(array.shape), geometry.padded_axes
    if not padded:
        return array.copy()
    limits = chunk_limits(array, maps)
    plans = [
        plan_axis(maps[axis], chunks, limits[axis]) if axis in padded else untouched_pieces(chunks)
        for axis, chunks in enumerate(array.chunks)
    ]
    for axis, plan in enumerate(plans):
        if any(piece.block == array.numblocks[axis] for piece in plan):
            array = da.concatenate([array, array.rechunk({axis: -1})], axis)
    is_one_value = fill.is_uniform and not (geometry.empty_axes and geometry.constant_axes)
    return _assemble(array, plans, _Fills(array, fill, is_one_value), (maps, limits))


def chunk_limits(array: Any, maps: Sequence[AxisMap]) -> list[int]:
    """Return the maximum length of a border's chunks on each axis, within `array.chunk-size`.

    Raise if the result has so many chunks that its task graph alone would fill the memory.
    """
    elements = parse_bytes(dask.config.get("array.chunk-size")) // max(array.dtype.itemsize, 1)
    limits = [max(chunks) or m.length or 1 for chunks, m in zip(array.chunks, maps, strict=True)]
    for axis in reversed(range(array.ndim)):
        longest, width = limits[axis], max(borders(maps[axis]))
        if maps[axis].interior:  # interior padding makes each input chunk longer
            width = max(width, longest * (maps[axis].interior + 1))
        room = elements * longest // math.prod(limits)
        if repeats_often(maps[axis], array.chunks[axis], width) and array.shape[axis] <= room:
            longest = array.shape[axis]
        limits[axis] = border_chunk(width, longest, room)
    shape = tuple(axis_map.length for axis_map in maps)
    count = math.prod(-(-n // most) for n, most in zip(shape, limits, strict=True) if n)
    if count > _MOST_CHUNKS:
        raise PadError(
            f"a result of shape {shape} needs {count:,} chunks of {tuple(limits)}, and the limit "
            f"is {_MOST_CHUNKS:,}; rechunk the array first"
        )
    return limits


def repeat(array: Any, axis: int, width: int, longest: int) -> Any:
    """Repeat the single element on `axis` `width` times, in chunks of up to `longest`.

    `broadcast_to` would do that too, but it drops masks.
    """
    plans = [untouched_pieces(chunks) for chunks in array.chunks]
    plans[axis] = repeated_pieces(0, 0, width, longest)
    no_fills = _Fills(array, ZERO, is_one_value=True)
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
    """The checked fills of a pad. A fill that is an array is cut to match the input's chunks."""

    def __init__(self, array: Any, fill: Fill, is_one_value: bool) -> None:
        self.starts = [[0, *itertools.accumulate(chunks)] for chunks in array.chunks]
        self.per_side = not fill.is_uniform
        # Whether a chunk of pure fill is one broadcast array, which takes no memory.
        self.is_plain = is_one_value and type(array._meta) is np.ndarray
        self.values = fill.map(lambda value: _chunked(value, array)).values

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


def _chunked(fill: Any, array: Any) -> Any:
    """Return `fill` at rank 0 or at the full rank, and in the chunks of `array` if it is lazy."""
    if fill.ndim:
        fill = fill[(None,) * (array.ndim - fill.ndim)]
    if not isinstance(fill, da.Array):
        return fill.copy()  # the caller may modify it before the graph runs
    sizes = zip(fill.shape, array.chunks, strict=False)
    return fill.rechunk(tuple((1,) if size == 1 else chunks for size, chunks in sizes))


def _pad_chunk(chunk: Any, pieces: tuple[Piece, ...], *fills: Any) -> Any:
    """Make one output chunk, with the back end of the chunk's own library.

    If the output is all fill, `chunk` is only a template for its type and dtype.
    """
    if any(piece.block is None for piece in pieces):
        chunk = np.empty_like(chunk, shape=[piece.elements for piece in pieces])  # of size 0
    else:
        chunk = chunk[tuple(piece.window for piece in pieces)]
    geometry = Geometry(
        tuple(piece.widths for piece in pieces),
        tuple(piece.mode for piece in pieces),
        tuple(piece.interior for piece in pieces),
    )
    fill = Fill(fills if len(fills) == 1 else tuple(value for value in fills for _ in range(2)))
    return inner(chunk).pad(chunk, Request(geometry, fill))
