"""Fold a Pad into the convolutions and poolings that read it, directly or through other nodes."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import onnx

from tensorpad.core.dtypes import INTEGERS
from tensorpad.models.formats.base import Change, NoFoldError
from tensorpad.models.formats.onnx.evaluation import evaluate
from tensorpad.models.formats.onnx.excerpts import Excerpt, any_shape
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.quantized import enclosing_pair
from tensorpad.models.formats.onnx.reader import DEQUANTIZE, QUANTIZE, quantization_of
from tensorpad.models.formats.onnx.static_info import Array, from_array
from tensorpad.models.formats.onnx.windows import CONVOLUTIONS, POOLS, absorb, weights_shape
from tensorpad.models.formats.onnx.writer import Builder, fill_of
from tensorpad.models.pads import Pad

_MOST_PASSED = 64
_PASSED = ("Cast", "Transpose", *QUANTIZE, *DEQUANTIZE)
_Axes = tuple[int, ...]  # for each axis of a later value, the axis of the Pad that it came from


@dataclass
class _Fold:
    readers: dict[Node, dict[str, Any]] = field(default_factory=dict)  # with their new attributes
    axes: dict[Node, _Axes] = field(default_factory=dict)  # at the output of each node passed


def fold(pad: Pad) -> Change | None:
    """Fold only if every reader allows it. If one still needs the Pad, folding gains nothing."""
    node: Node = pad.handle.node
    if pad.spec is None or not _feeds_window(node.output):
        return None
    if pad.mode != "constant":
        raise NoFoldError("only constant mode can be folded")
    if "runtime_fill" in pad.traits:
        raise NoFoldError("its fill is known only at run time")
    if min(map(min, pad.spec.widths)) < 0:
        raise NoFoldError("it has a negative width")
    if pad.dtype == "object" or 0 in (pad.sizes or ()):
        raise NoFoldError("its input is empty or holds strings")
    start, lowest = _lower_bound(node.source, fill_of(pad).dtype)
    found = _Fold(axes={node: tuple(range(pad.spec.rank))})
    _follow(pad, node, np.stack([fill_of(pad), lowest]), found)
    excerpt = _excerpt(pad, start, found)
    _apply(pad, found)
    readers = " and ".join(dict.fromkeys(reader.op for reader in found.readers))
    # Only integer folds are exact. Even a MaxPool may give -0.0 in place of 0.0.
    exact = all(reader.op in ("ConvInteger", "QLinearConv") for reader in found.readers)
    return Change(pad.label, f"folded into {readers}", exact, excerpt.comparison())


def _feeds_window(value: Value) -> bool:
    readers = list(value.readers)
    for reader in islice(readers, _MOST_PASSED):
        readers += reader.output.readers if reader.op in _PASSED else ()
    return any(reader.op in CONVOLUTIONS or reader.op in POOLS for reader in readers)


def _follow(pad: Pad, node: Node, fill_and_lowest: Array, found: _Fold) -> None:
    """Add the readers of `node` to `found`, or raise `NoFoldError`."""
    assert pad.spec is not None and pad.sizes is not None
    value, axes = node.output, found.axes[node]
    if value.is_output or not value.readers:
        raise NoFoldError("its result is a graph output, or is never read")
    for reader in value.readers:
        obstacle = NoFoldError(f"{reader.op} reads it, and cannot do the padding itself")
        if value in reader.inputs[1:] or reader.has_references or len(found.axes) > _MOST_PASSED:
            raise obstacle
        if reader.op in CONVOLUTIONS or reader.op in POOLS:
            if len(axes) < 3 or any(any(pad.spec.widths[axis]) for axis in axes[:2]):
                raise NoFoldError("it pads the batch or the channels")
            sizes = tuple(pad.sizes[axis] for axis in axes[2:])
            widths = [pad.spec.widths[axis] for axis in axes[2:]]
            found.readers[reader] = absorb(reader, sizes, widths, *fill_and_lowest)
        elif reader.op == "Transpose":
            order = reader.attribute("perm") or range(len(axes))[::-1]
            found.axes[reader] = tuple(axes[axis] for axis in order)
            _follow(pad, reader, fill_and_lowest, found)
        elif reader.op in _PASSED and (converted := _through(reader, fill_and_lowest)) is not None:
            found.axes[reader] = axes
            _follow(pad, reader, converted, found)
        else:
            raise obstacle


def _through(node: Node, values: Array) -> Array | None:
    """Apply a monotonic elementwise node to `values`, or return `None` if that is not safe."""
    if node.has_references or (node.op in QUANTIZE + DEQUANTIZE and not quantization_of(node)):
        return None
    if np.isnan(values).any():
        return None
    parameters = [value.fact if value else None for value in node.inputs[1:]]
    result = evaluate(node.proto, [from_array(values), *parameters])
    if result is None or (node.op == "Cast" and "float" not in (result.dtype or "")):
        return None  # a cast to integers may wrap around
    return result.constant


def _lower_bound(value: Value, dtype: np.dtype[Any]) -> tuple[Value, Array]:
    """Return `(start, lowest)`, where `lowest` is the smallest number that `value` can hold.

    If a Relu, Clip or DQ sets that bound, `start` is its input, so that a check of the fold
    includes the node. Otherwise `start` is `value`.
    """
    if (node := value.made_by("Relu", "Clip", *DEQUANTIZE)) and node.source.fact.dtype:
        bound = _through(node, _lowest(np.dtype(node.source.fact.dtype)))
        if bound is not None and bound.dtype == dtype and not bound.ndim:
            return node.source, bound
    return value, _lowest(dtype)


def _lowest(dtype: np.dtype[Any]) -> Array:
    lowest = INTEGERS[dtype.name][0] if dtype.name in INTEGERS else -np.inf
    return np.array(False if dtype.kind == "b" else lowest).astype(dtype)


def _excerpt(pad: Pad, start: Value, found: _Fold) -> Excerpt:
    assert pad.sizes is not None
    sizes, free = list(pad.sizes), {}
    for reader in found.readers:
        assert reader.source.producer is not None
        batch, channels = found.axes[reader.source.producer][:2]
        sizes[batch], sizes[channels] = sizes[batch] or 2, sizes[channels] or 2
        if reader.op in CONVOLUTIONS and (shape := weights_shape(reader)):
            sizes[channels] = (shape[1] or 1) * reader.attribute("group", 1)
        for value in filter(None, reader.inputs[1:]):
            if reader.op == "Conv" or value.fact.constant is None:
                free[value] = any_shape(value)
    return Excerpt(pad, free | {start: tuple(sizes)}, [reader.output for reader in found.readers])


def _apply(pad: Pad, found: _Fold) -> None:
    node: Node = pad.handle.node
    for reader, attributes in found.readers.items():
        proto = onnx.NodeProto()  # a copy, because the excerpt holds the old one
        proto.CopyFrom(reader.proto)
        del proto.attribute[:]
        replaced = ("auto_pad", *attributes)
        proto.attribute.extend(a for a in reader.proto.attribute if a.name not in replaced)
        proto.attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
        reader.proto, reader.scope.edited = proto, True
    for each, axes in found.axes.items():
        output = each.output
        output.fact = output.fact._replace(shape=pad.shape and tuple(pad.shape[a] for a in axes))
        output.scope.removed.add(output.name)  # drops its declared shape, which has changed
        output.scope.edited = True
    pair = enclosing_pair(node)
    Builder(node).finish(node.source)
    if pair and quantization_of(pair[0]) == quantization_of(pair[1]):
        Builder(pair[1]).finish(pair[0].source)
