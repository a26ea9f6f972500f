"""Pads made of other operators: a GATHER, or a concatenation with reversed or gathered borders."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.ops.pad import pad

_LONGEST_AXIS = 1 << 22
_LONGEST_CHAIN = 4  # the most operators that one border may pass through
_MOST_PARTS = 16


class ComposedPad(NamedTuple):
    source: int
    spec: PadSpec
    traits: frozenset[str]
    parts: tuple[Operator, ...]  # inner concatenations that belong to this Pad


class _Link(NamedTuple):
    """An operator that picks elements along one axis, and keeps all of the others."""

    source: int
    picks: slice | list[int]
    trait: str | None  # set if some accelerators lack this operator


def recognise(graph: Graph, operator: Operator) -> ComposedPad | None:
    """Return the padding that a GATHER or CONCATENATION computes, if it is one."""
    if graph.kind(operator) not in ("GATHER", "CONCATENATION"):
        return None
    shape, parts = graph.shape(operator.outputs[0]), list[Operator]()
    if (axis := _axis(graph, operator)) is None:
        return None
    if graph.kind(operator) == "GATHER":
        source, pieces, modes = operator.inputs[0], operator.outputs, ("edge", "symmetric")
        chains = [list(_chain(graph, piece, axis))[:1] for piece in pieces]
    else:
        pieces, modes = list(_pieces(graph, operator, parts)), ("symmetric", "edge")
        chains = [list(_chain(graph, piece, axis)) for piece in pieces]
        if (source := _common_source(pieces, chains)) is None:
            return None
        chains = [_up_to(source, piece, chain) for piece, chain in zip(pieces, chains, strict=True)]
    traits = frozenset(link.trait for chain in chains for link in chain if link.trait)
    same_numbers = (graph.same_numbers(source, each.outputs[0]) for each in (operator, *parts))
    if not traits or graph.is_stored(source) or not all(same_numbers):
        return None
    size, length = graph.shape(source)[axis], shape[axis]
    if size is None or length is None or not 0 < size < length <= _LONGEST_AXIS:
        return None
    indices = _indices(size, length, chains)
    for before in _places(indices, size):
        widths = (before, length - size - before)
        for mode in (*modes, "reflect", "wrap"):
            if np.array_equal(pad(np.arange(size), PadSpec([widths], mode)), indices):
                spec = PadSpec({axis: widths}, mode, rank=len(shape))
                return ComposedPad(source, spec, traits, tuple(parts))
    return None


def _axis(graph: Graph, operator: Operator) -> int | None:
    """Return the axis of a GATHER or CONCATENATION, or `None` if it has a fused activation."""
    rank, options = len(graph.shape(operator.outputs[0])), operator.builtinOptions
    axis: int = getattr(options, "axis", 0)
    if not -rank <= axis < rank or getattr(options, "fusedActivationFunction", None):
        return None
    return axis % rank


def _pieces(graph: Graph, operator: Operator, parts: list[Operator]) -> Iterator[int]:
    """Yield a concatenation's inputs. Nested concatenations are expanded, and added to `parts`."""
    for piece in operator.inputs:
        is_private = len(graph.readers[piece]) == 1 and piece not in graph.outputs
        inner = graph.producers[piece] if graph.made_by(piece) == "CONCATENATION" else None
        alike = inner and _axis(graph, inner) == _axis(graph, operator)
        if alike and is_private and len(parts) < _MOST_PARTS:
            parts.append(inner)
            yield from _pieces(graph, inner, parts)
        else:
            yield piece


def _common_source(pieces: Sequence[int], chains: Sequence[Sequence[_Link]]) -> int | None:
    """Return the piece from which all of the others are cut."""
    common = set(pieces)
    for piece, chain in zip(pieces, chains, strict=True):
        common &= {piece, *(link.source for link in chain)}
    return min(common, default=None)


def _up_to(source: int, piece: int, chain: list[_Link]) -> list[_Link]:
    return chain[: [piece, *(link.source for link in chain)].index(source)]


def _indices(size: int, length: int, chains: Sequence[Sequence[_Link]]) -> np.ndarray:
    """Return the source index of each output element, or an empty array if the sizes mismatch."""
    everything, parts = np.arange(size), []
    for chain in chains:
        part = everything
        for link in reversed(chain):
            if isinstance(link.picks, list) and not all(0 <= i < len(part) for i in link.picks):
                return everything[:0]
            part = part[link.picks]
        parts.append(part)
    return np.concatenate(parts) if sum(map(len, parts)) == length else everything[:0]


def _places(indices: np.ndarray, size: int) -> list[int]:
    """Return the offset of the unpadded data in `indices`, as a list of at most one entry.

    A periodic padding repeats the data, and then the most central copy is chosen.
    """
    spare = len(indices) - size
    if spare < 0:
        return []
    found = np.flatnonzero((indices[: spare + 1] == 0) & (indices[size - 1 :] == size - 1))
    return sorted(found.tolist(), key=lambda before: abs(2 * before - spare))[:1]


def _chain(graph: Graph, index: int, axis: int) -> Iterator[_Link]:
    for _ in range(_LONGEST_CHAIN):
        link = _link(graph, index, axis)
        if link is None or not graph.same_numbers(link.source, index):
            return
        yield link
        index = link.source


def _link(graph: Graph, index: int, axis: int) -> _Link | None:
    kind = graph.made_by(index)
    if kind not in ("GATHER", "REVERSE_V2", "SLICE", "STRIDED_SLICE"):
        return None
    operator = graph.producers[index]
    source, *parameters = operator.inputs
    shape, options = graph.shape(source), operator.builtinOptions
    stored = [graph.stored(parameter) for parameter in parameters]
    lists = [array.tolist() for array in stored if array is not None and array.ndim == 1]
    if not lists or len(lists) < len(stored) or not axis < len(shape) == len(graph.shape(index)):
        return None
    if kind == "GATHER":
        along = getattr(options, "axis", 0) % len(shape) == axis
        plain = not getattr(options, "batchDims", 0)
        trait = "gather" if axis else "first_axis_gather"
        return _Link(source, lists[0], trait) if along and plain else None
    if kind == "REVERSE_V2":
        along = [each % len(shape) for each in lists[0]] == [axis]
        return _Link(source, slice(None, None, -1), "reverse") if along else None
    cuts = _plain_cuts(*lists) if kind == "SLICE" else _strided_cuts(options, *lists)
    if cuts is None or len(cuts) > len(shape):
        return None
    cuts += [slice(None)] * (len(shape) - len(cuts))
    if not all(_keeps_all(cuts[other], size) for other, size in enumerate(shape) if other != axis):
        return None
    return _Link(source, cuts[axis], "negative_stride" if (cuts[axis].step or 1) < 0 else None)


def _plain_cuts(starts: list[int], sizes: list[int]) -> list[slice] | None:
    pairs = zip(starts, sizes, strict=True)
    return [slice(start, None if size == -1 else start + size) for start, size in pairs]


def _strided_cuts(
    options: Operator, starts: list[int], stops: list[int], steps: list[int]
) -> list[slice] | None:
    if options is None or 0 in steps or options.offset:
        return None
    if options.ellipsisMask or options.newAxisMask or options.shrinkAxisMask:
        return None
    return [
        slice(
            None if options.beginMask >> axis & 1 else start,
            None if options.endMask >> axis & 1 else stop,
            step,
        )
        for axis, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True))
    ]


def _keeps_all(cut: slice, size: int | None) -> bool:
    everything = range(2**31 - 1 if size is None else size)
    return everything[cut] == everything
