"""The task graph of windows: one task cuts all those that lie in the same input chunks."""

import itertools
import math
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask import config
from dask.array.core import concatenate3
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.utils import parse_bytes

from tensorpad.backends.dask.plan import Piece, plan_axis
from tensorpad.backends.wrapper import inner
from tensorpad.core.fills import Fill
from tensorpad.core.ranges import groups, unbatched
from tensorpad.core.runs import AxisMap
from tensorpad.core.windows import Windows


def windows(array: Any, starts: Any, plan: Windows, fill: Any) -> Any:
    """Return the windows as a lazy array. The axes that are not cut keep their chunks."""
    shape = plan.output_shape(array.shape, starts.shape)
    if 0 in shape:
        return da.from_array(np.empty_like(array._meta, shape=shape), -1, asarray=False)
    name = "windows-" + tokenize(array, starts, plan[:4], fill)
    is_batched, (plan, rows) = plan.batch_rank, unbatched(plan, starts)
    chunks, cell = list(array.chunks), list(array.chunksize)
    for axis, length in zip(plan.axes, plan.lengths, strict=True):
        chunks[axis] = (length,)
    if fill is not None:
        fill = _chunked(fill, array, is_batched)
        cell[0] = 1 if is_batched and fill.shape[0] > 1 else cell[0]
    window_bytes = math.prod(map(max, chunks)) * max(array.dtype.itemsize, 1)
    most = max(parse_bytes(config.get("array.chunk-size")) // window_bytes, 1)

    tasks: dict[Any, Task] = {}
    found = list(groups(plan, rows, array.shape, cell, most))
    for number, group in enumerate(found):
        cut = {axis: _pieces(array, axis, group.ranges[axis]) for axis in plan.axes}
        for index in itertools.product(*[range(len(own)) for own in chunks]):
            pieces = [cut.get(a, [Piece(chunks[a][i], i)]) for a, i in enumerate(index)]
            value = None
            if fill is not None:
                at = (group.ranges[0][0].start, *index[1:]) if is_batched else index
                blocks = [i if n > 1 else 0 for i, n in zip(at, fill.numblocks, strict=True)]
                value = TaskRef((fill.name, *blocks))
            key = (name, number, *index)
            tasks[key] = Task(key, _cut, _block(array, pieces), group.starts, plan, value)
    graph = HighLevelGraph.from_collections(name, tasks, [array] if fill is None else [array, fill])
    counts = tuple(len(group.members) for group in found)
    result = da.Array(graph, name, (counts, *chunks), meta=array._meta[None])

    order = np.concatenate([group.members for group in found])
    if (np.diff(order) < 0).any():
        result = result[np.argsort(order)]
        if not array.dtype.isnative:  # Dask's shuffle loses the byte order
            result = result.map_blocks(
                operator.methodcaller("astype", array.dtype), meta=result._meta
            )
    return (result[:, 0] if is_batched else result).reshape(shape)


def _chunked(fill: Any, array: Any, is_batched: int) -> Any:
    """Return `fill` at the full rank, chunked like `array`. A batch axis gets chunks of 1."""
    if not isinstance(fill, da.Array):
        fill = da.from_array(fill.copy(), -1, asarray=False)  # the caller may modify it later
    fill = fill[(None,) * (array.ndim - fill.ndim)]
    chunks = [1, *array.chunks[1:]] if is_batched else array.chunks
    return fill.rechunk([1 if n == 1 else own for n, own in zip(fill.shape, chunks, strict=True)])


def _pieces(array: Any, axis: int, ranges: list[slice]) -> list[Piece]:
    size = array.shape[axis]
    maps = [AxisMap(size, -part.start, part.stop - size) for part in ranges]
    return [piece for axis_map in maps for piece in plan_axis(axis_map, array.chunks[axis])]


def _block(array: Any, pieces: list[list[Piece]]) -> Any:
    """Return the task that joins the pieces of each axis."""
    if not all(pieces):  # the windows are all fill
        lengths = [sum(piece.length for piece in own) for own in pieces]
        return np.empty_like(array._meta, shape=lengths)

    def nested(chosen: tuple[Piece, ...]) -> Any:
        if len(chosen) < len(pieces):
            return List(*[nested((*chosen, piece)) for piece in pieces[len(chosen)]])
        source: Any = (array.name, *[piece.block for piece in chosen])
        return Task(None, operator.getitem, TaskRef(source), tuple(p.window for p in chosen))

    if all(len(own) == 1 for own in pieces):
        return nested(tuple(own[0] for own in pieces))
    return Task(None, concatenate3, nested(()))


def _cut(block: Any, starts: Any, plan: Windows, fill: Any) -> Any:
    return inner(block).windows(block, starts, plan, Fill((fill,)))
